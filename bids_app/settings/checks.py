"""The [behavior.exclude] and [behavior.checks] tables."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from bids_app.settings.sample import Sample, SessionLabel
from bids_app.settings.section import Section

Person = Annotated[str, AfterValidator(lambda text: f"sub-{text.removeprefix('sub-')}")]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Unchosen = Literal["opposite", "alike", "nearby"]


class Exclusions(Section):
    """Who is left out of every analysis."""

    least_switch_rate: float = Field(
        0,
        ge=0,
        lt=1,
        description="Leave out a person's session if, in any condition, a smaller share of their "
        "choices are switches. Brown et al. 2021 used 0.05.",
    )
    people: dict[Person, Reason] = Field(
        {}, description='People left out, with reasons, as in { sub-07 = "fell asleep" }.'
    )
    sessions: dict[Person, dict[SessionLabel, Reason]] = Field(
        {}, description='Single sessions left out, as in { sub-09 = { post = "wrong task" } }.'
    )


class Regression(Sample):
    """A test across people, made in each condition."""

    formula: str = Field(description="The predictors, in participant columns or measures.")
    term: str | None = Field(
        None, description="The term tested. Needed when the formula has several terms."
    )


class LikelihoodRatio(Sample):
    """Whether the parameters tell two groups apart better than a baseline alone does."""

    response: str = Field(description="A participant column or measure with two levels.")
    baseline: str = Field(description='The formula to improve on, such as "bdi_pre", or "1".')


class Gain(Section):
    """Switching against the likelihood that one model gains over another."""

    model: str = Field(description="The entry of behavior.models that has the parameter.")
    over: str = Field(description="The entry that lacks it.")

    @model_validator(mode="after")
    def _two_models(self) -> Self:
        if self.model == self.over:
            raise ValueError("model and over are the same. Name two different models.")
        return self


class Checks(Section):
    """Summaries that need no model, and checks of the model that gives the regressors."""

    better_chosen: str | None = Field(
        None,
        description="The name in task.columns that is 1 where the better option was chosen, and 0 "
        "where it was not. Without it there is no accuracy.",
    )
    win_above: float | None = Field(
        None, description="Outcomes above this are wins. By default, the better of two outcomes."
    )
    unchosen: Unchosen | None = Field(
        None,
        description="What an option that the person did not choose pays in simulations: the other "
        "outcome, what their better or worse choices paid, or what it paid them nearby. By "
        "default, whichever suits the outcomes seen.",
    )
    symptoms: dict[str, Regression] = Field(
        {}, description="Regressions of accuracy, switching, win-stay and lose-shift, by name."
    )
    better_option: dict[str, Regression] = Field(
        {}, description="Mixed logistic models of choosing the better option, by name."
    )
    parameters: dict[str, Regression] = Field(
        {}, description="Robust regressions of each parameter, by name."
    )
    likelihood_ratio: dict[str, LikelihoodRatio] = Field(
        {}, description="Likelihood-ratio tests of the parameters over a baseline, by name."
    )
    gains: dict[str, Gain] = Field(
        {}, description="Regressions of switching on one model's gain over another, by name."
    )

    @model_validator(mode="after")
    def _better_option_is_known(self) -> Self:
        if self.better_option and not self.better_chosen:
            raise ValueError("better_option needs better_chosen, a column of 1 and 0. Add it.")
        return self
