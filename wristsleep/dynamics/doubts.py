"""Say in words which estimates are not ordinary ones."""

from collections.abc import Iterable

from wristsleep.dynamics.estimation import Parameter

_DOUBTS = {
    "boundary": "On a boundary: {}. The likelihood is highest at the limit, so there is no "
    "standard error, and the other errors take the limit as known.",
    "unidentified": "Not identified by these data: {}. Other values fit about as well; fix such a "
    "parameter, or use a simpler model.",
    "too little data": "Too little data to estimate: {}.",
    "not converged": "The search did not converge, so these are not estimates: {}. "
    "Try a simpler model.",
}


def doubts(parameters: Iterable[Parameter]) -> list[str]:
    """Return a sentence for each kind of doubtful estimate."""
    named: dict[str, list[str]] = {}
    for each in parameters:
        named.setdefault(each.status, []).append(f"{each.name} = {each.estimate:.4g}")
    return [text.format(", ".join(named[kind])) for kind, text in _DOUBTS.items() if kind in named]
