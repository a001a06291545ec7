"""Clothing fit prediction (Misra, Wan and McAuley, RecSys 2018), and size advice."""

from trials.entry import TaskEntry
from trials.fit.paper import PAPER

ENTRY = TaskEntry(
    task="trials.fit.task:FitTask",
    config="fit.yaml",
    paper=PAPER,
    methods={
        "item-rate": "trials.fit.method:ItemRate",
        "1-LV": "trials.fit.true_size:TrueSize",
        "K-LV": "trials.fit.factorization:LatentVariables",
        "K-LF": "trials.fit.factorization:LatentFactors",
        "metric-learning": "trials.fit.metric_learning:MetricLearning",
        "ordered": "trials.fit.advice.ordered:Ordered",
        "id-ridge": "trials.fit.id_ridge:IdRidge",
        "boosted": "trials.fit.boosted:Boosted",
    },
    splits=("random", "time", "customer"),
    sections="trials.fit.evaluation.sections:sections",
    companions={
        "size-advice": "trials.fit.advice.adviser:Adviser",
        "article-verdicts": "trials.fit.advice.verdicts:Verdicts",
    },
    next_steps={
        "Test the paper on its own data, which is downloaded once:": "python -m harness.tune --config table2",
        "Learn from your shop's orders and returns, then list its worst articles:": (
            "python -m harness.tune --task fit --data orders.csv --returns returns.csv --out runs/shop\n"
            "python -m harness.articles runs/shop --out articles.csv"
        ),
        "Rank a method of your own:": "python -m harness.tune --config docs/example/config.yaml",
    },
    default_method="ordered",
)
