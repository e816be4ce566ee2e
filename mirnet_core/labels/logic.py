"""What follows from a schema's rules. Labels are positions, and a set of labels is the bits of an int."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

Bits: TypeAlias = int

MAX_CASES = 5_000  # for each connected set of rules


class Rule(NamedTuple):
    kind: str  # excludes, together, implies, or one_of for an exclusive group
    labels: tuple[int, ...]


class Case(NamedTuple):
    """One way to settle some labels: `yes` are true, and `parts` stay open, independent of each other."""

    yes: list[int]
    parts: list[Bits]


# The cases of each open set of labels. A set comes after all of its parts, so the whole set is last.
Plan: TypeAlias = dict[Bits, list[Case]]


def bits(labels: Iterable[int]) -> Bits:
    return sum(1 << label for label in set(labels))


def members(labels: Bits) -> Iterator[int]:
    while labels:
        lowest = labels & -labels
        yield lowest.bit_length() - 1
        labels ^= lowest


class Logic:
    """Rules arranged for quick deduction."""

    def __init__(self, size: int, rules: Iterable[Rule]) -> None:
        self.everything = (1 << size) - 1
        self.groups: list[Bits] = []
        self.needs, self.needed_by, self.excludes = [0] * size, [0] * size, [0] * size
        for kind, labels in rules:
            together = bits(labels)
            if kind == "one_of":
                self.groups.append(together)
            for place, label in enumerate(labels):
                others = together ^ (1 << label)
                if kind in ("one_of", "excludes"):
                    self.excludes[label] |= others
                if kind == "together" or (kind, place) == ("implies", 0):
                    self.needs[label] |= others
                if kind == "together" or (kind, place) == ("implies", 1):
                    self.needed_by[label] |= others
        self.neighbours = [a | b | c for a, b, c in zip(self.needs, self.needed_by, self.excludes, strict=True)]

    def assume(self, undecided: Bits, yes: Bits, no: Bits = 0) -> tuple[Bits, Bits] | None:
        """Follow the rules from some answers. Gives the true labels and those still open, or None on a conflict."""
        yes = _reach(yes, self.needs, undecided)
        for label in members(yes):
            no |= self.excludes[label] & undecided
        no = _reach(no, self.needed_by, undecided)
        if yes & no or any(group & no and not group & undecided & ~no for group in self.groups):
            return None
        return yes, undecided & ~yes & ~no

    def split(self, undecided: Bits) -> list[Bits]:
        """The connected sets among these labels."""
        parts = []
        while undecided:
            parts.append(_reach(undecided & -undecided, self.neighbours, undecided))
            undecided ^= parts[-1]
        return parts

    def plan(self, labels: Bits) -> Plan | None:
        """Every rule-keeping answer for a connected set, as shared cases. None if that takes over MAX_CASES."""
        found: Plan = {}
        waiting, count = [labels], 0
        while waiting:
            if (undecided := waiting.pop()) in found:
                continue
            found[undecided] = self._cases(undecided)
            waiting += [part for case in found[undecided] for part in case.parts]
            count += max(len(found[undecided]), 1)
            if count > MAX_CASES:
                return None
        plan: Plan = {}
        for undecided in sorted(found):  # a subset is a smaller int
            plan[undecided] = [case for case in found[undecided] if all(plan[part] for part in case.parts)]
        return plan

    def rules_out(self, labels: Bits, yes: Bits) -> bool:
        """Whether no answer for `labels` has `yes` true. False too if proving it takes over MAX_CASES."""
        waiting, seen = [self.assume(labels, yes)], set()
        while waiting:
            if (state := waiting.pop()) is None or (undecided := state[1]) in seen:
                continue
            seen.add(undecided)
            # Saying no to all that is left breaks no rule, except in an exclusive group.
            group = next((group & undecided for group in self.groups if group & undecided), 0)
            if not group or len(seen) > MAX_CASES:
                return False
            waiting += [self.assume(undecided, 1 << label) for label in members(group)]
        return True

    def _cases(self, undecided: Bits) -> list[Case]:
        """Settle the label with the most rules, or its whole exclusive group. No comes first, so it wins a tie."""
        pivot = 1 << max(members(undecided), key=lambda label: (self.neighbours[label] & undecided).bit_count())
        group = next((group & undecided for group in self.groups if group & pivot), 0)
        answers = [(1 << label, 0) for label in members(group)] or [(0, pivot), (pivot, 0)]
        states = filter(None, (self.assume(undecided, yes, no) for yes, no in answers))
        return [Case(list(members(yes)), self.split(rest)) for yes, rest in states]


def can_be_true(plan: Plan) -> Bits:
    """The labels that are true in at least one of a plan's answers."""
    possible: dict[Bits, Bits] = {}
    for undecided, cases in plan.items():
        possible[undecided] = 0
        for case in cases:
            possible[undecided] |= bits(case.yes) | sum(possible[part] for part in case.parts)
    return possible[max(plan)]


def culprits(size: int, rules: list[Rule], labels: Bits, yes: Bits) -> list[Rule]:
    """Of rules that rule `yes` out, a few that are enough for it: drop halves, then quarters, down to single rules."""
    rules = [rule for rule in rules if bits(rule.labels) & labels]
    step = len(rules)
    while step > 1:
        step = (step + 1) // 2
        for start in reversed(range(0, len(rules), step)):
            fewer = rules[:start] + rules[start + step :]
            if Logic(size, fewer).rules_out(labels, yes):
                rules = fewer
    return rules


def _reach(start: Bits, links: list[Bits], within: Bits) -> Bits:
    reached = fresh = start
    while fresh:
        linked = 0
        for label in members(fresh):
            linked |= links[label]
        fresh = linked & within & ~reached
        reached |= fresh
    return reached
