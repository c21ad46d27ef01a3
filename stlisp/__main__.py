"""Starts the command. It imports nothing until it can end quietly on Ctrl-C."""


def main() -> None:
    try:
        from stlisp import cli

        cli.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
