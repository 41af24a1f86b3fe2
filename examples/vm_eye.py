"""Three tasks as the interpreter saw them. Exits with 1 unless its ledger balances.

python examples/vm_eye.py                    the table and the framework tax
agenteye run -- python examples/vm_eye.py    the same figures on the screen
"""

import asyncio
import sys

import agenteye

HOARD = 5_000


@agenteye.span("hoarder", kind="agent")
async def hoarder(word: str = "str") -> int:
    # A literal would be multiplied once, by the compiler.
    strings = [word * 2 for _ in range(6_000)]
    return len(strings)


@agenteye.span("monk", kind="agent")
async def monk(last: int = 50_000) -> int:
    # Adding the numbers up one by one would make, and drop, an object for each.
    return last * (last + 1) // 2


@agenteye.span("void", kind="agent")
async def void() -> None:
    pass


async def plan() -> None:
    await asyncio.gather(hoarder(), monk(), void())


def row(name: str, *cells: object) -> str:
    return f"  {name:<14}" + "".join(f"{'-' if cell is None else cell:>14}" for cell in cells)


def print_table(eye: agenteye.VmEye) -> None:
    print(row("task", "Python calls", "C calls", "heap growth", "starts"))
    for figures in (*eye.tasks, eye.tax._replace(name="framework tax"), eye.total):
        blocks = figures.heap_growth_blocks
        growth = None if blocks is None else f"{'~' if figures.approximate else ''}{blocks}"
        print(row(figures.name, figures.calls, figures.c_calls, growth, figures.starts))
    print("\nHeap growth is in blocks; ~ marks a figure that other threads may have touched.")
    print(f"The framework tax is {eye.tax.calls} of {eye.total.calls} Python calls.\n")


def main() -> int:
    with agenteye.vm_eye(heap=True) as eye:
        asyncio.run(plan())
    if eye.problem:
        print(eye.problem, file=sys.stderr)
        return 1
    print_table(eye)

    growth = {task.name: task.heap_growth_blocks or 0 for task in eye.tasks}
    checks = {
        "the tasks and the tax add up to the total": eye.balanced and bool(eye.tax.calls),
        "each body started exactly once": all(map(eye.ran_once, (hoarder, monk, void))),
        f"the hoarder grew the heap by over {HOARD:,} blocks": growth["hoarder"] > HOARD,
        "the monk and the void took under a fiftieth of that": max(growth["monk"], growth["void"])
        < growth["hoarder"] / 50,
    }
    for claim, held in checks.items():
        print(f"{'ok    ' if held else 'FAILED'} {claim}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
