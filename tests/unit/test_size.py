"""`size`, against worked figures and published training runs."""

import pytest

import gpuscale
from gpuscale.capacity.cards import all_cards, card_called
from gpuscale.capacity.sizing.view import sizing_charts

GB = 10**9


def test_the_worked_example(cli):
    flags = ["--parameters", "7B", "--tokens", "1T", "--sustained-tflops", 500, "--price", "$4.50"]
    result = cli("size", *flags, "--gpus", 64, "--format", "json").json()
    assert (round(result["gpu_hours"]), round(result["cost"])) == (23_333, 105_000)
    assert result["days"] == pytest.approx(15.19, abs=0.01)
    held = [
        result["memory"][key] for key in ("weights", "gradients", "optimizer", "master_weights")
    ]
    assert held == [14 * GB, 14 * GB, 56 * GB, 28 * GB] and result["memory"]["kv_cache"] is None
    times = {each["bytes_per_second"]: round(each["seconds"], 3) for each in result["all_reduce"]}
    assert (times[32e9], times[900e9]) == (0.875, 0.031)
    text = cli("size", *flags).out
    assert text.startswith("Estimated") and all(f["formula"] in text for f in result["figures"][:7])


def test_70b_does_not_fit_one_card():
    served = gpuscale.size("70B", inference=True, gpu="A100-80GB", gpus=1)
    assert served.memory.weights == 140 * GB and served.memory.gradients is None
    assert (served.fits, served.sharding, served.least_gpus) == (False, None, 2)
    assert "It fits on 2 with tensor parallel 2" in served.summary
    assert gpuscale.size("70B", inference=True, precision="4-bit").fits


@pytest.mark.parametrize(
    ("parameters", "tokens", "gpu", "published"),
    [
        ("7B", "2T", "A100", 184_320),
        ("13B", "2T", "A100", 368_640),
        ("65B", "1.4T", "A100", 1_022_362),
        ("70B", "2T", "A100", 1_720_320),
        ("135M", "2T", "H100", 5_000),
        ("8B", "15T", "H100", 1_460_000),
        ("70B", "15T", "H100", 7_000_000),
        ("405B", "15T", "H100", 30_840_000),
    ],
)
def test_no_published_run_took_longer_than_its_estimate(parameters, tokens, gpu, published):
    assert 0.999 < gpuscale.size(parameters, tokens=tokens, gpu=gpu).gpu_hours / published < 1.2


def test_a_card_with_no_published_run_gets_the_least_share_and_says_so():
    def share(gpu):
        result = gpuscale.size("30B", tokens="1T", gpu=gpu)
        return result.sustained_tflops / result.card.tflops["bf16"]

    assert share("B200") <= share("H100") < share("A100 PCIe 40GB")
    assert (
        "No published run on the B200"
        in gpuscale.size("7B", tokens="1T", gpu="B200").assumptions[-1]
    )


def test_a_long_sequence_is_sized_with_and_without_sequence_parallelism():
    result = gpuscale.size("7B", sequence=65536, gpus=8)
    both = result.sharding.bytes_per_gpu, result.sharding.bytes_without_sequence_parallelism
    assert both == pytest.approx([55 * GB, 137 * GB], rel=0.01)
    assert "tensor parallel 8 and sequence parallelism, at 5" in result.summary
    assert "Without sequence parallelism each needs 137 GB, which does not fit" in result.summary
    served = gpuscale.size("70B", inference=True)
    assert "sequence" not in served.summary and "undivided activations" in served.sharding.formula


def test_attention_over_a_long_sequence_is_paid_for():
    shape = {"tokens": "1T", "layers": 32, "hidden": 4096}
    usual, long = (gpuscale.size("7B", sequence=n, **shape).gpu_hours for n in ("8k", "64k"))
    assert long / usual == pytest.approx(2.074, abs=0.001)


def test_the_chart_shows_the_chosen_sharding_however_late_it_comes():
    result = gpuscale.size("70B")
    assert result.shardings.index(result.sharding) > 8
    assert result.sharding.name in list(sizing_charts(result))[-1].figure


def test_the_zero_papers_example():
    """7.5B on 64 GPUs takes 120, 31.4, 16.6 and 1.9 GB each, without activations or a gathered layer."""
    result = gpuscale.size("7.5B", gpus=64, sequence=1, layers=10_000, hidden=128, gpu="V100 32GB")
    each = [sharding.bytes_per_gpu / GB for sharding in result.shardings[:4]]
    assert each == pytest.approx([120, 31.4, 16.6, 1.9], abs=0.1)
    assert result.sharding.zero_stage == 2


def test_the_kv_cache_and_activations_follow_the_shape():
    llama = {"layers": 80, "hidden": 8192, "heads": 64, "kv_heads": 8, "sequence": "4k"}
    assert (
        gpuscale.size("70B", inference=True, batch=2, **llama).memory.kv_cache == 2 * 4096 * 327_680
    )
    kept, recomputed = (gpuscale.size("70B", recompute=r, **llama).memory for r in (False, True))
    logits = 4096 * 4 * 32_000
    assert kept.activations - logits == 34 * 4096 * 8192 * 80
    assert recomputed.activations - logits == 4096 * 8192 * (2 * 80 + 34)


def test_the_least_sharding_and_the_smallest_slice():
    assert gpuscale.size("1B", gpus=8).sharding.name == "no sharding"
    assert gpuscale.size("7B", gpus=8).sharding.name == "ZeRO stage 1"
    assert gpuscale.size("70B", gpus=64).sharding.name == "ZeRO stage 3"
    assert gpuscale.size("70B", gpus=64, sequence=8192).sharding.tensor_parallel == 4
    assert gpuscale.size("405B", inference=True).sharding.name == "tensor parallel 8 and pipeline 2"
    assert "Not even" in gpuscale.size("7B", batch=4096).summary
    slices = [gpuscale.size(n, inference=True).mig_profile for n in ("1B", "7B", "13B", "30B")]
    assert slices == ["1g.10gb", "1g.20gb", "3g.40gb", None]
    assert gpuscale.size("1B", inference=True, gpu="L4").mig_profile is None


@pytest.mark.parametrize(
    "typed", ["7b", "7 B", "7e9", "7,000,000,000", "7000M", "7 billion", 7e9, "7,0B"]
)
def test_counts_as_people_type_them(typed):
    assert gpuscale.size(typed).memory.weights == 14 * GB


@pytest.mark.parametrize(
    ("name", "card"),
    [
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("a100-40", "A100 40GB"),
        ("NVIDIA A100 80GB PCIe", "A100 PCIe 80GB"),
        ("Tesla V100-SXM2-16GB", "V100 16GB"),
        ("NVIDIA GeForce RTX 4090", "RTX 4090"),
        ("NVIDIA H200 NVL", None),
        ("NVIDIA L40", None),
        ("H100 40GB", None),
    ],
)
def test_a_card_is_known_by_its_names_and_no_others(name, card):
    assert getattr(card_called(name), "name", None) == card
    assert all(card_called(each.name) == each and each.sources for each in all_cards())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--parameters 7", "write 7B"),
        ("--parameters 7GB", "such as 4096, 350M, 7B"),
        ("--parameters 1,500B", "comma"),
        ("--parameters 7B --gpu H1000", "one of: T4"),
        ("--parameters 7B --precision int4", "add --inference"),
        ("--parameters 7B --tokens 1T --price abc", "number of dollars"),
        ("--parameters 7B --gpus 0", "gpus is '0'"),
    ],
)
def test_bad_input_names_its_fix(cli, flags, words):
    refused = cli("size", *flags.split())
    assert refused.status == 2 and words in refused.err


def test_what_cannot_be_estimated_is_said():
    served = gpuscale.size("7B", tokens="1B", inference=True, price=2)
    assert served.cost is None and "No time is estimated" in served.warnings[0]
    assert (
        "above the H100's dense peak"
        in gpuscale.size("7B", tokens="1T", sustained_tflops=1979).warnings[0]
    )
    assert "price has no effect" in gpuscale.size("7B", price=2).warnings[0]


def test_a_large_batch_is_served_with_little_but_its_kv_cache():
    llama = {"layers": 32, "hidden": 4096, "heads": 32, "kv_heads": 8, "sequence": 8192}
    served = gpuscale.size("8B", inference=True, batch=64, **llama)
    assert served.memory.activations == 8192 * 34 * 4096 and served.least_gpus == 2
    assert not served.warnings


def test_no_days_are_promised_on_too_few_gpus_and_a_wrong_shape_is_doubted():
    assert "days" not in gpuscale.size("70B", tokens="1T", gpus=8).summary
    assert "about 64.4B" in gpuscale.size("7B", layers=80, hidden=8192).warnings[0]
