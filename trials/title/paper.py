"""The published figures and claims. They are shown as references, and never enter a result."""

from trials.paper import BEST, Claim, Paper

AMAZON_M2 = "Amazon-M2"
AMAZON_M2_LOCALES = {"DE", "ES", "FR", "IT", "JP", "UK"}
AMAZON_M2_PRODUCTS, AMAZON_M2_SESSIONS, AMAZON_M2_TEST_SESSIONS = 1_551_057, 3_600_000, 56_422  # the second is rounded

PAPER = Paper(
    citation="Suzuki, Koyama, Ishiguro, Imada and Kunimoto, “Prediction of next product title by simple "
    "deletion of the last word”, KDD Cup 2023",
    metric="BLEU",
    digits=5,
    resampled="sessions",
    methods=("Baseline", "Rule1", "Rule1+2"),
    variants=("Rule1(28)", "Rule1+2(30,26,1)"),
    table2={
        AMAZON_M2: {
            "Baseline": 0.26553,
            "Rule1": 0.26757,
            "Rule1+2": 0.26821,
            "Rule1(28)": 0.26757,
            "Rule1+2(30,26,1)": 0.26821,
        }
    },
    split="new-items",
    improvements=(("Rule1+2", "Baseline"),),
    claims=(
        Claim("Rule 1 beats the baseline", "Rule1", "Baseline"),
        Claim("Rule 2 adds to Rule 1", "Rule1+2", "Rule1"),
        Claim("The best method beats the baseline", BEST, "Baseline"),
    ),
)
