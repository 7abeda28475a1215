"""A plan in words."""

from collections.abc import Iterator

from polarfilter.conditions.base import CHEAP, Condition, Group
from polarfilter.engine.plan import Plan
from polarfilter.errors import plural, printable

_MOST_NAMES = 4


def explain(plan: Plan) -> str:
    names, rules = plan.program.names, plan.program.rules.rules
    lines = [plural(len(rules), "rule")]
    if merged := [found for found in plan.program.bundles if len(found.numbers) > 1]:
        lines += ["", "Merged into one test:"]
        for found in merged:
            listed = ", ".join(names[number] for number in found.numbers[:_MOST_NAMES])
            if len(found.numbers) > _MOST_NAMES:
                listed += f" and {len(found.numbers) - _MOST_NAMES:,} more"
            lines += [f"  {found.merged.describe()}", f"    from {len(found.numbers):,} rules: {listed}"]
    lines += ["", "A row is kept if, in order of evaluation:", *_steps(plan, plan.keeps, "  ", first=True)]
    if warned := [names[number] for number in plan.program.warned]:
        lines += ["", f"Only counted (mode: warn): {', '.join(warned)}"]
    return "\n".join(map(printable, lines))


def _steps(plan: Plan, condition: Condition, indent: str, first: bool) -> Iterator[str]:
    if isinstance(condition, Group) and condition.terms:
        yield f"{indent}{condition.key} of"
        for at, term in enumerate(condition.terms):
            yield from _steps(plan, term, indent + "  ", first and at == 0)
        return
    scope = plan.scope()
    how = "falls back to a Python batch callback" if "python_udf" in str(condition.expr(scope)) else "native"
    rows = "" if first or condition.cost(scope) <= CHEAP else ", undecided rows only"
    owner = next((name for leaf in condition.leaves() if (name := plan.program.owners.get(id(leaf)))), "")
    named = f" ({owner})" if owner and not owner.startswith(("keep ", "drop ")) else ""
    yield f"{indent}{condition.describe()}{named}  [{how}{rows}]"
