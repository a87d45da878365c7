"""The headline results of a validation, as `evaluate` and `compare` print them."""

from wristsleep.core.errors import counted
from wristsleep.report.page import UNDEFINED, interval, number
from wristsleep.validation.metrics import Metrics, Row


def scope(metrics: Metrics) -> str:
    """Return how much was compared."""
    counts = {
        "subject": metrics["subjects"],
        "night": metrics["nights"],
        "epoch": metrics["epochs"],
    }
    text = ", ".join(counted(count, name) for name, count in counts.items())
    if 0 < len(metrics["devices_used"]) <= 3:
        text += f" ({', '.join(metrics['devices_used'])}; one device for each night)"
    return text


def mean_and_spread(mean: float, sd: float, spec: str) -> str:
    """Return "mean ± SD", or "undefined" alone where there is no mean."""
    text = number(mean, spec)
    return text if text == UNDEFINED else f"{text} ± {number(sd, spec)}"


def summary_text(metrics: Metrics) -> str:
    """Return the confusion matrix, agreement and bias by stage, and the overall figures."""
    matrix = [["Reference \\ estimate", *metrics["labels"], "Agreement", "Bias (min)"]]
    for label, counts in zip(metrics["labels"], metrics["confusion"], strict=True):
        agreement, bias = metrics["stage_agreement"][label], metrics["bias_min"][label]
        matrix.append([label, *map(str, counts), number(agreement, ".1%"), number(bias, "+.1f")])
    kappa, limits = number(metrics["kappa_pooled"], ".3f"), metrics["kappa_pooled_ci"]
    figures = [
        ("Kappa, pooled", f"{kappa} (95% CI {interval(limits, '.3f')})"),
        ("Kappa, by subject", mean_and_spread(metrics["kappa_mean"], metrics["kappa_sd"], ".3f")),
        ("Epochs declined", number(metrics["declined_share"], ".1%")),
        ("Accuracy", number(metrics["accuracy"], ".1%")),
        ("Sleep sensitivity", number(metrics["sleep_sensitivity"], ".1%")),
        ("Wake specificity", number(metrics["wake_specificity"], ".1%")),
        *((f"Kappa, {row['method']}", _kappa(row, metrics)) for row in metrics["methods"][1:]),
        *(
            (f"Kappa, {row['features']} features", _kappa(row, metrics))
            for row in metrics.get("feature_counts", ())
        ),
        *(
            (f"Kappa, device {row['second']}", _other_device(row))
            for row in metrics.get("devices", ())[:3]
        ),
    ]
    width = max(len(name) for name, _ in figures)
    lines = [f"{name:{width}}  {value}" for name, value in figures]
    paragraphs = [
        [scope(metrics)],
        _aligned(matrix),
        lines,
        _alternatives(metrics),
        metrics["notes"],
    ]
    return "\n\n".join("\n".join(paragraph) for paragraph in paragraphs if paragraph)


def _alternatives(metrics: Metrics) -> list[str]:
    advice = [metrics["advice"]] if "advice" in metrics else []
    if not (rows := metrics.get("alternatives")):
        return advice
    heading = f"Model ({rows[0]['subjects']} subjects, {rows[0]['classes']} classes)"
    cells = [
        [
            row["model"],
            number(row["kappa"], ".3f"),
            interval((row["kappa_low"], row["kappa_high"]), ".2f"),
            number(row["tst_error_min"], ".0f"),
        ]
        for row in rows
    ]
    return [*_aligned([[heading, "Kappa", "95% CI", "TST error (min)"], *cells]), *advice]


def _kappa(row: Row, metrics: Metrics) -> str:
    coarser = row["classes"] < len(metrics["labels"])
    return number(row["kappa"], ".3f") + (f" ({row['classes']} classes)" if coarser else "")


def _other_device(row: Row) -> str:
    first, second = (number(row[f"{side}_pooled"], ".3f") for side in ("first", "second"))
    return f"{second} ({row['first']}: {first} on the same nights)"


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        row[0].ljust(first) + "".join(map(str.rjust, row[1:], (width + 2 for width in others)))
        for row in rows
    ]
