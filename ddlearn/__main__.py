"""``python -m ddlearn``."""

from ddlearn.cli import main

if __name__ == "__main__":
    main()
