"""Score new rows with a run's model: fit probabilities, or next titles as a contest submission."""

from harness import answering
from harness.cli import run_command


def main() -> None:
    parser = answering.make_parser("predict", __doc__)
    add = parser.add_argument
    add("--method", metavar="M", help="default: `ordered` for fit, else the one with the best validation score")
    add("--model", choices=["evaluated", "refit"], help="default: the refit, if there is one")
    add("--seed", type=int, help="which seed's evaluated model (default: the first)")
    add("--trust-code", action="store_true", help="let someone else's run import the code that it names")
    arguments = parser.parse_args()
    answering.check_output(arguments)
    from harness.api import Predictor

    choice = {"model": arguments.model, "seed": arguments.seed, "trust_code": arguments.trust_code}
    predictor = Predictor(arguments.run, arguments.method, **choice, **answering.reading_options(arguments))
    answers, columns = predictor.predict(arguments.data), predictor.entry.output_columns
    written = answers[list(columns)] if columns else answering.with_model(answers, predictor.description)
    answering.write_answers(written, answers["basis"], predictor.description, predictor.synthetic, arguments.out)
    if predictor.question:
        print(f"The question answered: {predictor.question}")


if __name__ == "__main__":
    run_command(main)
