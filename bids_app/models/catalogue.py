"""Models by name: a built-in rule or a user's file, then any choice terms, joined by +."""

from pathlib import Path

from bids_app.errors import UsageError, suggestion
from bids_app.models import Rule
from bids_app.models.model import Model
from bids_app.models.own_rule import check_rule, load_rule
from bids_app.models.rules import (
    brown,
    delta,
    dynamic,
    ewa,
    heuristics,
    hgf,
    hidden_state,
    hybrid,
    k1,
    kalman,
    pavlovian,
    pearce_hall,
)
from bids_app.models.terms import TERMS

RULES: dict[str, Rule] = {
    "rw": delta.RescorlaWagner(),
    "two_rates": delta.TwoRates(),
    "forgetting": delta.Forgetting(),
    "fictive": delta.Fictive(),
    "ewa": ewa.ExperienceWeightedAttraction(),
    "hybrid": hybrid.Hybrid(),
    "kalman": kalman.KalmanFilter(),
    "hidden_state": hidden_state.HiddenState(),
    "pavlovian": pavlovian.Pavlovian(),
    "wsls": heuristics.WinStayLoseShift(),
    "random": heuristics.BiasedRandom(),
    "brown": brown.Brown(),
    "brown_rho": brown.BrownRho(),
    "brown_beta": brown.BrownBeta(),
    "brown_beta_omega": brown.BrownBetaOmega(),
    "dynamic": dynamic.DynamicRate(),
    "dynamic_tanh": dynamic.DynamicRateTanh(),
    "hgf": hgf.HierarchicalGaussianFilter(),
    "pearce_hall": pearce_hall.PearceHall(),
    "k1": k1.SuttonK1(),
}


def get_model(name: str, folder: Path = Path()) -> Model:
    """Return e.g. "rw+stick" or "mine.py+lapse", a file's path being relative to `folder`."""
    rule_name, *term_names = (part.strip() for part in name.split("+"))
    path = folder / rule_name if rule_name.endswith(".py") else None
    if path:
        rule, name = load_rule(path), "+".join([path.stem, *term_names])
    elif rule_name in RULES:
        rule = RULES[rule_name]
    else:
        raise UsageError(f'There is no model "{rule_name}". {suggestion(rule_name, RULES)}')
    term_names += rule.terms
    parameters = dict(rule.parameters)
    for term in term_names:
        if term not in TERMS:
            raise UsageError(
                f'Model "{name}": there is no term "{term}". {suggestion(term, TERMS)}'
            )
        if term_names.count(term) > 1:
            raise UsageError(
                f'Model "{name}" would have the term "{term}" twice. Remove "+{term}".'
            )
        parameters |= TERMS[term].parameters | parameters
    model = Model(name, rule, tuple(TERMS[term] for term in term_names), parameters, path)
    if path:
        check_rule(model, path)
    return model
