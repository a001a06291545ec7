"""Say which articles run small or large, worst first."""

from harness import answering
from harness.cli import run_command


def main() -> None:
    arguments = answering.make_parser("articles", __doc__, reads_rows=False).parse_args()
    answering.check_output(arguments)
    from harness.api import articles

    table = articles(arguments.run, dataset=arguments.dataset)
    answering.write_answers(
        table, table["verdict"], table.attrs["description"], table.attrs["synthetic"], arguments.out
    )


if __name__ == "__main__":
    run_command(main)
