name: west-memreport
description: >-
  Record the memory use of firmware on the main branch, and show what each pull request costs.
branding:
  icon: cpu
  color: blue

inputs:
  builds:
    description: >-
      A build directory, a folder of builds, or a folder of saved reports, relative to the
      workspace.
    default: build
  boards:
    description: >-
      The boards that must each have a build or a report, separated by spaces, commas or lines, or
      as a JSON list. The folder of a build will do in place of its board.
    default: ""
  checkout:
    description: The repository's folder in the workspace. By default it is searched for.
    default: ""
  budget:
    description: >-
      A budget file, relative to the workspace. By default each build's own is applied, and
      memreport.yaml at the top of the checkout. None is needed.
    default: ""
  branch:
    description: The branch on which builds are recorded. By default the repository's default branch.
    default: ""
  strict:
    description: Whether a growth budget that has no baseline yet fails the step.
    default: "false"
  queue-wait:
    description: In a merge queue, how many seconds to wait for the record of the request ahead.
    default: "300"
  force:
    description: Whether a build from a tree with uncommitted changes is recorded, marked as such.
    default: "false"
  comment:
    description: Whether to keep a comment on the pull request.
    default: "true"
  comment-id:
    description: Gives this step a comment of its own, where several steps report on one pull request.
    default: ""
  install:
    description: >-
      Whether to install the Python packages that the action needs, in an environment of its own.
      Set it to false if the job has installed west-memreport.
    default: "true"
  token:
    description: For the comment, and for git if the checkout kept no credentials.
    default: ${{ github.token }}

outputs:
  summary:
    description: The path of the summary in Markdown.
    value: ${{ steps.memreport.outputs.summary }}

runs:
  using: composite
  steps:
    # Inputs travel in the environment, so that no shell ever reads one as code.
    - id: memreport
      name: Check and record memory use
      shell: bash
      env:
        INPUT_BUILDS: ${{ inputs.builds }}
        INPUT_BOARDS: ${{ inputs.boards }}
        INPUT_CHECKOUT: ${{ inputs.checkout }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_QUEUE_WAIT: ${{ inputs.queue-wait }}
        INPUT_FORCE: ${{ inputs.force }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_ID: ${{ inputs.comment-id }}
        INPUT_INSTALL: ${{ inputs.install }}
        GH_TOKEN: ${{ inputs.token }}
      run: |
        python=$(command -v python3 || command -v python)
        "$python" "$GITHUB_ACTION_PATH/action/main.py"
