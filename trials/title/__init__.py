"""Next-product-title prediction (Suzuki et al., KDD Cup 2023)."""

from trials.entry import TaskEntry
from trials.title.paper import PAPER

ENTRY = TaskEntry(
    task="trials.title.task:TitleTask",
    config="title.yaml",
    paper=PAPER,
    methods={
        "rules": "trials.title.rules:Rules",
        "learned-cut": "trials.title.learned_cut:LearnedCut",
        "next-item": "trials.title.consensus:ScreenedNextItem",
        "consensus": "trials.title.consensus:Consensus",
    },
    splits=("random", "new-items"),
    sections="trials.title.evaluation.sections:sections",
    next_steps={
        "Test the paper on the contest's release:": "python -m harness.tune --task title --data amazon-m2/",
        "Try the contest's condition, in which the next product is new:": (
            "python -m harness.tune --task title --split new-items"
        ),
    },
    output_columns=("locale", "next_item_prediction"),  # the contest's submission
)
