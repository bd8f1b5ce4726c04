"""What the columns of the simulation tools' tables mean, for their sidecars."""

from functools import partial

from bids_app.dataset.derivatives import describe_columns
from bids_app.reports.columns import MEANINGS as OF_FITS

MEANINGS = OF_FITS | {
    "model": "The model that made the choices.",
    "fitted": "The model fitted to them.",
    "selected": "The model with the lowest iBIC; undecided if any fit failed.",
    "study": "The simulated study.",
    "parameter": "The parameter.",
    "failures": "The diagnostics that the fit failed.",
    "true_mean": "The group's planted mean, on the unconstrained scale.",
    "true_sd": "The planted SD between people, on the unconstrained scale.",
    "true_natural": "The planted mean, transformed to the natural scale.",
    "mean": "The estimate, on the unconstrained scale; in a summary, over the fits that passed.",
    "lower": "The lower end of the equal-tailed 95% interval.",
    "upper": "The upper end of the equal-tailed 95% interval.",
    "people_r": "Pearson's r of people's true and estimated values, on the unconstrained scale.",
    "people_rmse": "The root mean squared error of people's estimates, on that scale.",
    "n_studies": "The studies simulated, failed ones among them.",
    "n_failed": "The studies whose fit failed its diagnostics, after the retries.",
    "bias": "The group's estimated mean minus the true one, averaged over the fits that passed.",
    "rmse": "The root mean square of that error.",
    "coverage": "The share of passed fits whose 95% interval holds the true mean.",
    "share": "The share of the studies that the model made.",
    "n_people": "The people in each study.",
    "effect": "The planted change in the unconstrained parameter, for one SD of the symptom.",
    "power": "The share of all studies whose fit passed, and whose 95% interval excluded zero on "
    "the right side. For an effect of 0, on either side: the false-positive rate.",
    "power_lower": "The lower end of power's exact 95% interval, given the number of studies.",
    "power_upper": "The upper end of that interval.",
    "power_with_failed": "The same share, believing the intervals of failed fits too.",
    "n_sign_errors": "The passed fits whose interval excluded zero on the wrong side.",
    "sign_error_rate": "Their share of the passed fits whose interval excluded zero.",
    "true_f2": "The planted effect squared, over the remaining variance between people.",
    "f2": "Its posterior median; in a summary, the median over the fits that passed.",
}


described = partial(describe_columns, MEANINGS)
