"""Score new rows with a run's model: fit probabilities, or next titles as a contest submission."""

from harness import answering
from harness.cli import run_command


def main() -> None:
    parser = answering.make_parser("predict", __doc__)
    parser.add_argument("--method", metavar="M", help="default: the one with the best validation score")
    parser.add_argument("--model", choices=["evaluated", "refit"], help="default: the refit, if there is one")
    parser.add_argument("--seed", type=int, help="which seed's evaluated model (default: the first)")
    arguments = parser.parse_args()
    answering.check_output(arguments)
    from harness.api import Predictor

    settings = answering.input_settings(arguments)
    predictor = Predictor(
        arguments.run,
        arguments.method,
        model=arguments.model,
        seed=arguments.seed,
        dataset=arguments.dataset,
        input=settings,
    )
    answers = predictor.predict(arguments.data)
    # A submission has the contest's two columns and no others.
    written = (
        answers.drop(columns="basis") if predictor.task_name == "title" else answers.assign(model=predictor.description)
    )
    answering.write_answers(written, answers["basis"], predictor.description, predictor.synthetic, arguments.out)


if __name__ == "__main__":
    run_command(main)
