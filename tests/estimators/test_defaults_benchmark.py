from certmetric.comparisons._bench import defaults


def test_the_table_holds_the_mean_of_the_fits(capsys):
    methods = ["--methods", "Euclidean", "LocalRLMM"]
    defaults.main(["--datasets", "balance-scale", "--seeds", "50", "51", *methods])
    out, err = capsys.readouterr()
    scores = [float(line.split(",")[3]) for line in err.splitlines()]
    euclidean, local = sum(scores[::2]) / 2, sum(scores[1::2]) / 2
    assert f"| balance-scale | {euclidean:.1f} | {local:.1f} |" in out
    assert local > euclidean + 10
