"""`python -m drypoint`, which torchrun can launch."""

from .cli import main

if __name__ == "__main__":
    main()
