"""The valid inputs of a contract, as rows of integers that serve generation, replay and reduction alike."""
