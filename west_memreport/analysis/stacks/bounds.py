"""From a program to the worst case of each of its stacks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...readers.kconfig import config_int
from ...records.stacks import Fact
from .code.program import Program
from .code.routines import Routines
from .depth import Depths, Firm, Path
from .graph import Graph, Node
from .kernel.knowledge import Knowledge, kernel, uncopied_structures
from .kernel.mayflies import mayfly_roles
from .kernel.memories import Memories, Role, StackMemory, Thread
from .kernel.overheads import Overheads
from .kernel.roles import WorkQueues, init_roles
from .kernel.threads import Threads, static_entries
from .pointers.pointers import Pointers, ThreadInterface
from .precedent import Precedent
from .targets.cortex_m import CortexM, vector_tables
from .targets.handlers import Handler, Level
from .targets.riscv import RiscV
from .work import Work

Measure = Depths | Firm | None
"""Which paths count. With None, the graph is only built."""


class Added(NamedTuple):
    """Bytes that no function of the program takes."""

    what: str
    size: int


class Worst(NamedTuple):
    """The deepest that a stack gets."""

    parts: list[Added | Path]
    roots: list[Node]
    """All that runs on it, whether on that path or not."""

    @property
    def depth(self) -> int:
        return sum(part.size if isinstance(part, Added) else part.depth for part in self.parts)

    def then(self, other: Worst) -> Worst:
        return Worst(self.parts + other.parts, self.roots + other.roots)


def _deepest(cases: Iterable[Worst]) -> Worst:
    found = list(cases)
    parts = max(found, key=lambda case: case.depth).parts if found else []
    return Worst(parts, [root for case in found for root in case.roots])


def _added(what: str, size: int) -> Worst:
    return Worst([Added(what, size)] if size else [], [])


def _from(measure: Measure, node: Node) -> Worst:
    return Worst([measure.paths[node]] if measure else [], [node])


class Bounds:
    def __init__(
        self,
        program: Program,
        memories: Memories,
        config: Mapping[str, str],
        stated: Iterable[Fact],
        precedent: Precedent | None = None,
    ) -> None:
        self.program, self.memories, self.config, work = program, memories, config, Work()
        self.routines = routines = Routines(program, work, (p.function for p in kernel("ends")))
        self.knowledge = knowledge = Knowledge(routines, stated, config)
        self._entry = program.elf.entry & ~program.architecture.code_bit
        self._starters = self._playing("starts")
        if self._starters:
            for routine in knowledge.playing("reenters"):
                routines.add_restart(routine, self._starters[0])
        self.pointers = pointers = Pointers(routines, self._kernel(), precedent)
        self.overheads = Overheads(program, config)
        roles = mayfly_roles(routines, pointers, knowledge, config)
        self._graph = Graph(routines, pointers, knowledge, self.overheads.saved_registers, roles)
        kind = CortexM if program.architecture.code_bit else RiscV
        self.target = kind(routines, pointers, knowledge, self.overheads, config)
        self.target.priorities.update(precedent.priorities if precedent else {})
        self.target.find_handlers()
        self.rounds = knowledge.by_function("depth")

        self.unplaced = Threads(routines, pointers, knowledge, memories).unplaced
        self.interrupt_stacks = name_interrupt_stacks(memories)
        self.first_stack = None if self.interrupt_stacks else self._first_stack()
        self.privileged = self._privileged_stack()
        self._add_stated()
        self._boot_role = self._give_roles()
        # Recursion is solved for all stacks at once, so their graphs come first.
        for memory in self.stacks:
            self.worst(memory, None)
        roots = self._graph.roots.values()
        self.ordinary = Depths(roots, False, self.rounds, work)
        self.fatal = Depths(roots, True, self.rounds, work)
        self.firm = Firm(roots, self.ordinary)

    @property
    def stacks(self) -> list[StackMemory]:
        return [*self.memories.all, *self.unplaced, *filter(None, [self.privileged])]

    def _playing(self, *roles: str) -> list[int]:
        return [routine.start for role in roles for routine in self.knowledge.playing(role)]

    def _kernel(self) -> ThreadInterface:
        entries, kept = {}, {}
        for part in kernel("creates"):
            for routine in self.routines.named(part.function):
                words = self.routines.parameters.words(routine)
                found = {variable.name: index for index, variable in words.items()}
                if self.routines.parameters.is_as_declared(routine):
                    found = {name: index for index, name in enumerate(part.arguments)}
                if "entry" in found and "stack" in found:
                    entries[routine.start], kept[routine.start] = found["entry"], [found["stack"]]
        entered = {self._entry, *self._playing("starts", "wraps", "resumes", "main", "idle")}
        vectors = vector_tables(self.program)
        entered.update(
            filter(
                None,
                (self.program.pointee(self.program.word(t.start + 4) or 0) for t in vectors[:1]),
            )
        )
        return ThreadInterface(
            entries,
            kept,
            self._starters,
            entered.union(self._playing("reenters")) & self.routines.by_start.keys(),
            self._playing("switches"),
            vectors,
            static_entries(self.program),
            self.memories.ranges,
            uncopied_structures(),
        )

    def _give_roles(self) -> Role:
        """Gives each thread its role, and returns that of the kernel's start."""
        boot_role, main_role = init_roles(self.program)
        queues, mains = self._playing("queue"), self._playing("main")
        threads = [thread for memory in self.stacks for thread in memory.threads]
        has_queue = any(thread.entry in queues for thread in threads)
        work = WorkQueues(self.routines, self.pointers, self.knowledge) if has_queue else None
        for thread in threads:
            if thread.entry in mains:
                thread.role = main_role
            elif work and thread.entry in queues:
                thread.role = work.role(thread.argument)
        return boot_role

    def _add_stated(self) -> None:
        for fact in self.knowledge.all("entry"):
            entries = [start for name in fact.functions for start in self.program.named(name)]
            named = self.memories.named(fact.subject or "")
            for memory in named:
                seen = (thread for thread in memory.threads if not thread.guessed_in)
                memory.threads = [thread for thread in seen if thread.entry is not None]
                memory.threads += (Thread(entry, stated=fact.origin) for entry in entries)
            self.unplaced = [
                memory
                for memory in self.unplaced
                if not named or any(thread.entry not in entries for thread in memory.threads)
            ]

    def _first_stack(self) -> StackMemory | None:
        """The stack that a program without Zephyr starts on."""
        program, tables = self.program, vector_tables(self.program)
        reset = program.pointee(program.word(tables[0].start + 4) or 0) if tables else None
        entry = self.routines.by_start.get(self._entry if reset is None else reset)
        if not entry:
            return None
        memory = self.memories.below(program.word(tables[0].start) if tables else entry.new_stack)
        memory.name = "main"
        memory.threads.append(Thread(entry.start))
        return memory

    def _privileged_stack(self) -> StackMemory | None:
        """Each thread in user mode has one for its system calls. They are all alike."""
        if not self.target.system_calls:
            return None
        size = config_int(self.config, "CONFIG_PRIVILEGED_STACK_SIZE")
        return StackMemory("system calls", None, None, size)

    def has_interrupts(self, memory: StackMemory) -> bool:
        return memory in self.interrupt_stacks or memory is self.first_stack

    def guard(self, memory: StackMemory) -> int:
        if memory is self.privileged:
            return 0
        sizes = [thread.usable for thread in memory.threads if thread.usable]
        is_thread = memory not in self.interrupt_stacks
        return self.overheads.guard(memory.size, min(sizes, default=None), is_thread)

    def worst(self, memory: StackMemory, measure: Measure) -> Worst | None:
        """None if nothing is known to run on it."""
        if memory in self.interrupt_stacks:
            boots = sorted({self._entry, *self._playing("boots")} & self.routines.by_start.keys())
            cases = [_from(measure, self._graph.root(start, self._boot_role)) for start in boots]
            worst = _deepest([*cases, self._nested(measure, Worst([], []))])
        elif memory is self.privileged:
            roots = map(self._graph.root, sorted(self.target.system_calls))
            worst = _added("entry of a system call", self.target.system_call_entry)
            worst = worst.then(_deepest(_from(measure, root) for root in roots))
            worst = self._preempted(measure, worst, is_own_stack=False)
        elif threads := [thread for thread in memory.threads if thread.entry is not None]:
            counted = (t for t in threads if not (t.guessed_in and isinstance(measure, Firm)))
            worst = _deepest(self._thread(measure, memory, thread) for thread in counted)
        else:
            return None
        return worst.then(_added("guard", self.guard(memory)))

    def _thread(self, measure: Measure, memory: StackMemory, thread: Thread) -> Worst:
        entry, root = thread.entry or 0, self._graph.root
        if memory is self.first_stack:
            return self._nested(measure, _from(measure, root(entry)))
        worst = _added("thread-local storage", self.overheads.thread_data)
        if not self._starters:
            return self._preempted(
                measure, worst.then(_from(measure, root(entry, thread.role, (thread.argument,))))
            )
        system = self.program.address_of("k_sys_work_q")
        is_other = entry not in self._playing("queue") or thread.argument not in (system, None)
        arguments = (entry + self.program.architecture.code_bit, thread.argument)
        start = root(self._starters[0], thread.role, arguments, is_other)
        cases = [_from(measure, start)]
        if not any(edge.node.routine.start == entry for edge in start.edges):
            # Whatever the kernel's function does before it calls the entry, it does call that.
            held = max((call.depth for call in start.routine.calls.values()), default=0)
            alone = _from(measure, root(entry, thread.role))
            cases.append(_added("start of the thread", held).then(alone))
        return self._preempted(measure, worst.then(_deepest(cases)))

    def _preempted(self, measure: Measure, worst: Worst, is_own_stack: bool = True) -> Worst:
        """With what an interrupt leaves on a thread's stack."""
        target = self.target
        cases = [_added(self._frame_name, target.preemption(worst.depth))]
        if target.wrapper_runs_on_threads:
            if not target.wrappers:
                return self._nested(measure, worst)
            roots = (self._graph.handler(Handler(start), is_own_stack) for start in target.wrappers)
            cases += (_from(measure, root) for root in roots)
        return worst.then(_deepest(cases))

    @property
    def _frame_name(self) -> str:
        return "exception frame, with the FPU's" if self.overheads.has_fpu else "exception frame"

    def _nested(self, measure: Measure, worst: Worst) -> Worst:
        """One handler of every level, on top of what runs already."""

        def deepest(level: Level) -> Worst:
            return _deepest(_from(measure, self._graph.handler(one)) for one in level.handlers)

        levels = list(self.target.levels.values())
        cases = [deepest(level) for level in levels]
        if isinstance(measure, Firm):  # Of unknown priority, a handler need not nest at all.
            known = [case for case, level in zip(cases, levels, strict=True) if level.is_known]
            alone = _deepest(cases)
            cases = known if sum(case.depth for case in known) >= alone.depth else [alone]
        deepest_first = sorted(cases, key=lambda case: -case.depth)
        for case in deepest_first[self.target.most_levels or len(cases) :]:
            cases.remove(case)
            worst = worst.then(Worst([], case.roots))
        if (not measure or measure.fatal) and self.target.faults:
            cases.append(deepest(Level(list(dict.fromkeys(self.target.faults)), True)))
        for case in (case for case in cases if case.roots):
            if worst.parts:
                worst = worst.then(
                    _added(self._frame_name, self.target.exception_frame(worst.depth))
                )
            worst = worst.then(case)
        return worst


def name_interrupt_stacks(memories: Memories) -> list[StackMemory]:
    found = []
    for part in kernel("boots"):
        for memory in memories.named(part.stack):
            memory.name = "interrupts" + memory.label.removeprefix(part.stack)
            found.append(memory)
    return found
