"""Makes a program from a seed, and scores a report against what that program has recorded.

A program warms up with random healthy work (`work`). It then goes down through random constructs
(`settings`), and inside the last one acts out a plot (`plots`): a hang, or a healthy twin of
one. `variants` chooses how it is built and run, and `scoring` judges the report.
"""

import random
from dataclasses import dataclass

from . import plots, settings, variants, work
from .source import Source


@dataclass(frozen=True)
class Case:
    seed: int
    plot: plots.Plot
    text: str
    variant: variants.Variant

    def __str__(self):
        return f"seed {self.seed}: {self.plot.name}, {self.variant}"


def case_of(seed, plot_names=()):
    """Seeds go in turn through the plots that are named, or else through all."""
    chance = random.Random(seed)
    chosen = [plots.PLOTS[name] for name in plot_names or plots.PLOTS]
    plot = chosen[seed % len(chosen)]
    variant = variants.choose(chance, not plot.keeps_moving, plot.embeds_python)
    source = Source(chance, variant.build)
    code = plot.write(source)
    variant.variables.update(source.variables)
    if not variant.needs_one_team() and not source.needs_one_team:
        for _ in range(chance.randint(0, 3)):
            code = chance.choice(settings.SETTINGS)(source, code)
        code = work.any_work(source) + code
    return Case(seed, plot, source.text(code), variant)
