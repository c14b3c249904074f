from hypothesis import strategies as st

ITEMS = "abcdefg"

items = st.sampled_from(ITEMS)
baskets = st.lists(st.lists(items, max_size=7), min_size=1, max_size=40).filter(any)
supports = st.sampled_from([0.05, 0.1, 0.2, 0.25, 0.3, 0.5, 1.0, 1 / 3, 2 / 3, 1 / 7, 5 / 7, 2 / 9, 3 / 11])
sampling_options = st.fixed_dictionaries(
    {},
    optional={
        "sample_fraction": st.sampled_from([0.01, 0.2, 0.5, 1]),
        "lowering": st.sampled_from([0.5, 0.9, 1]),
        "on_miss": st.sampled_from(["extend", "resample"]),
        "seed": st.integers(0, 99),
    },
)


@st.composite
def constraints(draw, baskets):
    present_items = st.sampled_from(sorted({item for basket in baskets for item in basket}))
    thresholds = {"min_support": supports, "min_count": st.integers(1, 6), "top_k": st.integers(1, 30)}
    limits = {
        "min_length": st.integers(1, 3),
        "max_length": st.integers(3, 5),
        "include": st.lists(present_items, min_size=1, max_size=2),
        "exclude": st.lists(present_items, min_size=1, max_size=2),
    }
    options = draw(st.fixed_dictionaries({}, optional=thresholds).filter(bool))
    options |= draw(st.fixed_dictionaries({}, optional=limits))
    if "min_length" not in options and draw(st.integers(0, 5)) == 5:
        options["max_length"] = draw(st.integers(1, 2))
    return options
