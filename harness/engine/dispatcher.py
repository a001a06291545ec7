"""Hands a campaign's jobs to whatever runs them, and decides at each report whether a trial goes on."""

from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler, TrialScheduler

from harness.search.campaign import Campaign
from harness.search.experiment import Job
from harness.search.search import Search, Trial
from harness.search.work import Outcome


class Rungs:
    """Ray's ASHA for one search. Its clock is the rung's number, so that rungs may lie at any steps."""

    def __init__(self, search: Search) -> None:
        spec = search.stage.spec
        self._clock: dict[int, Any] = {step: spec.reduction**index for index, step in enumerate(spec.rungs)}
        self._asha: Any = ASHAScheduler(
            "clock", "valid", "max", max_t=self._clock[spec.rungs[-1]], reduction_factor=spec.reduction
        )
        for trial in search.trials:  # from the journal, when resuming
            for step in trial.scores if trial.status != "running" else ():
                self.continues(trial, step)

    def continues(self, trial: Trial, step: int) -> bool:
        seen_as = SimpleNamespace(trial_id=trial.trial_id)
        self._asha.on_trial_add(None, seen_as)
        result = {"clock": self._clock[step], "valid": trial.scores[step]}
        return self._asha.on_trial_result(None, seen_as, result) == TrialScheduler.CONTINUE


class Dispatcher:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign = campaign
        self._rungs: dict[Search, Rungs] = {}

    def next_job(self, width: int, light_only: bool = False) -> Job | None:
        job = self.campaign.next_job(width, light_only)
        if job and job.search not in self._rungs:
            self._rungs[job.search] = Rungs(job.search)
        return job

    def heard(self, job: Job, outcome: Outcome) -> bool:
        """Record a report. Returns whether the job goes on."""
        report = outcome.report
        job.nodes |= outcome.nodes
        if report:
            self.campaign.report(job, report)
        if report is None or report.valid is None:
            status = "diverged" if report else "failed"
        elif job.rank is not None or report.step == job.search.stage.spec.rungs[-1]:
            status = "completed"
        elif self._rungs[job.search].continues(job.trial, report.step):
            return True
        else:
            status = "pruned"
        self.campaign.end(job, status, outcome.error)
        return False
