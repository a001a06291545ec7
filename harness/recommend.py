"""Say which size to order, for each customer and item."""

from harness import answering
from harness.cli import run_command


def main() -> None:
    arguments = answering.make_parser("recommend", __doc__).parse_args()
    answering.check_output(arguments)
    from harness.api import Recommender

    recommender = Recommender(arguments.run, **answering.reading_options(arguments))
    answers = answering.with_model(recommender.recommend(arguments.data), recommender.description)
    answering.write_answers(answers, answers["basis"], recommender.description, recommender.synthetic, arguments.out)


if __name__ == "__main__":
    run_command(main)
