"""A Hypothesis strategy that damages one place of a JSON-like value."""

from hypothesis import strategies as st

JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=2),
    max_leaves=4,
)


@st.composite
def mutated(draw, value):
    if not (isinstance(value, (dict, list)) and value) or draw(st.integers(0, 9)) == 9:
        return draw(JUNK)
    changed, key = value.copy(), draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 5)) == 5:
        del changed[key]
    else:
        changed[key] = draw(mutated(value[key]))
    return changed
