"""A line on each method, for the HTML page."""

METHOD_NOTES = {
    "shares": (
        "A share of counted rows has Wilson's interval. Two rules' shares on the same "
        "rows have McNemar's exact test with Tango's interval, and two segments' have "
        "Newcombe's interval."
    ),
    "exact": (
        "By request, a share of counted rows has Clopper and Pearson's interval."
    ),
    "others": (
        "Other measures, and shares of weighted or grouped rows, use the delta method "
        "on the logit or log scale, with half a row added to each cell."
    ),
    "cost": (
        "A cost has gamma limits that allow for one more error of a typical size, as "
        "Fay and Feuer's do. So does each side of a difference. A total is the mean "
        "times the number of rows."
    ),
    "ranking": ("The AUC has DeLong's variance, and other metrics the bootstrap's."),
    "auto": (
        "The interval of a ranking is made on the logit scale, and allows for small "
        "samples and for the upward bias of H."
    ),
    "folds": (
        "A ranking's figure is the mean over the folds. Its variance is LeDell's, "
        "corrected for small and overlapping folds, and counts each row once."
    ),
    "calibration": (
        "Calibration is that of the model's own probabilities, with sandwich "
        "variances. The intercept is fitted with the slope held at 1. For both, a "
        "probability of 0 or 1 is moved halfway to the nearest other."
    ),
    "validated": (
        "Each fold's rows are decided by a rule that was chosen on other folds. The "
        "intervals also allow for how far those rules are from the final one. The "
        "apparent figure applies the final rule to the rows that chose it, and tends "
        "to be optimistic."
    ),
    "threshold": (
        "By default the threshold is smoothed, so it may differ from the exact "
        "optimum of these rows. Its limits are percentiles of the best threshold over "
        "Bayesian-"
        "bootstrap draws of the held-out rows."
    ),
}
