"""Step 1: sizes and draws the sample, and scales thresholds to it. docs/algorithm.md has the derivation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from toivonen_sql.baskets.store import BasketStore, LocalBasketStore, SampleSpec
from toivonen_sql.mining.statistics import Report
from toivonen_sql.options import SamplingOptions, to_fraction
from toivonen_sql.utilities import progress

# The expected sample count of an itemset that is exactly on the threshold.
TARGET_SAMPLE_COUNT = 120
# A sample of up to this fraction is doubled, which lowers its threshold less, and so saves candidates.
_MAX_DOUBLED_FRACTION = 0.02
_MIN_SAMPLE_SIZE = 20_000
# Above this fraction, mining a sample and verifying it costs more than mining all the baskets.
_MAX_USEFUL_FRACTION = 0.1
_MAX_BASKETS_FOR_FULL_SAMPLE = 200_000
_GROWTH_FACTOR = 4
# The normal quantile of 1e-5, the probability of missing an itemset that is exactly on the threshold.
_Z_SCORE = 4.26


@dataclass(frozen=True)
class Sample:
    baskets: LocalBasketStore
    # The number of baskets in each segment of the data that it was drawn from.
    population_sizes: Sequence[int]
    is_full: bool

    def lower_thresholds(self, min_counts: Sequence[int], lowering: float | None = None) -> list[int]:
        """Return the sample counts that itemsets of `min_counts` almost surely reach.

        With `lowering`, they are that factor times the expected sample counts.
        """
        if lowering and not self.is_full:
            factor = to_fraction(lowering)
            counts = [
                factor * Fraction(count * size, max(total, 1))
                for count, total, size in self.zip_sizes(min_counts)
            ]
            return [max(1, math.ceil(count)) for count in counts]
        return [
            max(1, math.ceil(_compute_quantile(*segment, -_Z_SCORE)))
            for segment in self.zip_sizes(min_counts)
        ]

    def raise_thresholds(self, min_counts: Sequence[int]) -> list[int]:
        """Return the sample counts that itemsets below `min_counts` almost surely do not reach."""
        # The extra term covers the long right tail of small counts, which the normal distribution lacks.
        return [
            count if size == total else math.ceil(_compute_quantile(count, total, size, _Z_SCORE) + _Z_SCORE)
            for count, total, size in self.zip_sizes(min_counts)
        ]

    def zip_sizes(self, counts: Sequence[int]) -> Iterator[tuple[int, int, int]]:
        """Yield each segment's entry in `counts`, its basket count and its sample size."""
        return zip(counts, self.population_sizes, self.baskets.segment_sizes, strict=True)


def draw_samples(
    baskets: BasketStore, fractions: Sequence[float], options: SamplingOptions, statistics: Report
) -> Iterator[Sample]:
    """Yield a sample with at least `fractions` of each segment, then larger ones, up to all baskets."""
    sample_spec = _choose_sample_spec(baskets, fractions, options)
    while True:
        with progress.time_step("sample", "Sampling"):
            sample = Sample(
                baskets.draw_sample(sample_spec), baskets.segment_sizes, sample_spec.fraction == 1
            )
        statistics.rounds += 1
        statistics.sample_baskets, statistics.is_own_sample = (
            sum(sample.baskets.segment_sizes),
            sample.is_full,
        )
        yield sample
        if sample.is_full:
            return
        fraction = min(1, sample_spec.fraction * _GROWTH_FACTOR)
        sample_spec = replace(sample_spec, fraction=fraction, seed=(sample_spec.seed + 1) % 2**63)


def _choose_sample_spec(
    baskets: BasketStore, fractions: Sequence[float], options: SamplingOptions
) -> SampleSpec:
    basket_count, seed = sum(baskets.segment_sizes), options.seed
    if options.sample_fraction:
        # A lower fraction would only cause more rounds of empty samples.
        return SampleSpec(max(float(options.sample_fraction), 1e-9), seed)
    if basket_count <= _MAX_BASKETS_FOR_FULL_SAMPLE:
        return SampleSpec(1, seed)
    full_segments = tuple(
        segment for segment, fraction in enumerate(fractions) if fraction > _MAX_USEFUL_FRACTION
    )
    useful_fractions = (fraction for fraction in fractions if fraction <= _MAX_USEFUL_FRACTION)
    fraction = max(useful_fractions, default=0)
    fraction = max(fraction, min(2 * fraction, _MAX_DOUBLED_FRACTION), _MIN_SAMPLE_SIZE / basket_count)
    full_size = sum(baskets.segment_sizes[segment] for segment in full_segments)
    expected_size = full_size + fraction * (basket_count - full_size)
    if baskets.max_sample_size and expected_size > baskets.max_sample_size:
        return SampleSpec(baskets.max_sample_size / basket_count, seed)
    if expected_size > _MAX_USEFUL_FRACTION * basket_count:
        return SampleSpec(1, seed)
    return SampleSpec(fraction, seed, full_segments)


def _compute_quantile(count: int, basket_count: int, sample_size: int, z_score: float) -> float:
    """Return a quantile of the sample count of an itemset that is in `count` of `basket_count` baskets."""
    if sample_size == basket_count:
        return count
    fraction = sample_size / basket_count
    variance = count * fraction * max(0, 1 - count / basket_count) * (1 - fraction)
    return count * fraction + z_score * math.sqrt(variance)
