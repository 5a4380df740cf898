"""From the text of --grouping to the object that `grouping=` takes."""

import ast
import pkgutil

import streamkin as sk

CHOICES = "ctcs, kmeans, kmedoids, or a clusterer such as 'sklearn.cluster.DBSCAN(eps=0.3)'"


def grouping_of(text: str, groups: int | None, delta: float | None, sample: int | None) -> object:
    name, settings = text.lower(), {} if sample is None else {"sample": sample}
    if name in ("kmeans", "kmedoids"):
        if groups is None:
            raise sk.InputError(f"--grouping {name} needs --groups.")
        return (sk.KMeans if name == "kmeans" else sk.KMedoids)(groups, **settings)
    if groups is not None:
        raise sk.InputError(f"--groups does not apply to --grouping {text}, which sets its own number.")
    if name == "ctcs":
        return sk.CTCS(sk.CTCS.delta if delta is None else delta, **settings)
    return sk.Clusterer(_estimator(text), **settings)


def _estimator(text: str) -> object:
    """Only a class with `fit_predict` is called, and only with plain values. Nothing is evaluated."""
    path, bracket, arguments = text.partition("(")
    try:
        call = ast.parse(f"_({arguments if bracket else ')'}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError("it is not one call")
        values = [ast.literal_eval(value) for value in call.args]
        named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
        kind = pkgutil.resolve_name(path.strip())
        if not (isinstance(kind, type) and hasattr(kind, "fit_predict")):
            raise ValueError("it is not a class with fit_predict")
        return kind(*values, **named)
    except (SyntaxError, ValueError, TypeError, ImportError, AttributeError) as error:
        raise sk.InputError(f"--grouping takes {CHOICES}. Cannot use {text!r}: {error}.") from error
