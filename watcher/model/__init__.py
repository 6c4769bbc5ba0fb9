"""The values that a run produces: evidence, a verdict, its record and its debts."""
