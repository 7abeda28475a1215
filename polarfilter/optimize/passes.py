"""The optimiser. Conditions are two-valued, so the laws of Boolean algebra hold on nulls too."""

from collections.abc import Callable
from dataclasses import replace

from polarfilter.conditions.base import AllOf, AnyOf, Condition, Group, Not
from polarfilter.conditions.field import FieldTest
from polarfilter.values.scope import Scope


def push_negations(condition: Condition) -> Condition:
    """not (a or not b)  ->  not a and b"""
    if isinstance(condition, Group):
        return replace(condition, terms=tuple(map(push_negations, condition.terms)))
    if isinstance(condition, Not) and isinstance(condition.term, Not):
        return push_negations(condition.term.term)
    if isinstance(condition, Not) and isinstance(condition.term, Group):
        dual = AnyOf if isinstance(condition.term, AllOf) else AllOf
        return dual(tuple(push_negations(Not(term)) for term in condition.term.terms))
    return condition


def flatten(group: Group) -> Condition:
    """a and (b and always)  ->  a and b;  a and never  ->  never"""
    flat = group.joining(*group.terms)
    terms = flat.terms if isinstance(flat, type(group)) else ()
    return next((term for term in terms if isinstance(term, Group) and not term.terms), flat)


def merge(group: Group) -> Condition:
    """x equals 1 or x equals 2  ->  x equals [1, 2];  and so under `and`, where both are negated"""
    negated = isinstance(group, AllOf)
    alike: dict[str | int, list[Condition]] = {}
    for at, term in enumerate(group.terms):
        test = term.term if negated and isinstance(term, Not) else None if negated else term
        key = test.merge_key() if isinstance(test, FieldTest) else None
        alike.setdefault(key or at, []).append(term)

    def one(terms: list[Condition]) -> Condition:
        tests = [test for term in terms for test in term.leaves() if isinstance(test, FieldTest)]
        return terms[0] if len(terms) == 1 else Not(tests[0].merged(tests)) if negated else tests[0].merged(tests)

    return group.joining(*map(one, alike.values()))


def cheapest_first(group: Group, scope: Scope) -> Condition:
    """fuzzy and range  ->  range and fuzzy, so that the costly test sees only undecided rows"""
    return replace(group, terms=tuple(sorted(group.terms, key=lambda term: term.cost(scope))))


def _bottom_up(condition: Condition, rewrite: Callable[[Group], Condition]) -> Condition:
    if not isinstance(condition, Group):
        return condition
    return rewrite(replace(condition, terms=tuple(_bottom_up(term, rewrite) for term in condition.terms)))


def simplify(condition: Condition) -> Condition:
    """The passes that need no columns."""
    condition = push_negations(condition)
    for rewrite in (flatten, merge, flatten):
        condition = _bottom_up(condition, rewrite)
    return condition


def order(condition: Condition, scope: Scope) -> Condition:
    return _bottom_up(condition, lambda group: cheapest_first(group, scope))
