"""Running `west build`, and finding a build's images and files."""
