"""Problems and proofs as files, and their checkers. Nothing here imports a solver."""
