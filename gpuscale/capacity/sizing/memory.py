"""The memory of one whole copy of a model.

The states are those of Rajbhandari et al. (2020), and the activations those of Korthikanti et al. (2022).
"""

from collections.abc import Iterator

from gpuscale.capacity.sizing.results import BYTES, Figure, Shape, SizeRequest
from gpuscale.core.errors import InputError

WIDTH_PER_LAYER = 128
"""The hidden size over the layers: 128 in Llama 2 7B and 13B and in GPT-3, and 102 in Llama 2 70B."""
HEAD_SIZE = 128
OPTIMIZER_STATES = {
    "adam": (8, "Adam's two 32-bit moments"),
    "adam8": (2, "Adam's two 8-bit moments"),
    "momentum": (4, "a 32-bit momentum"),
    "sgd": (0, "plain SGD, which keeps no state"),
}
LAYER_VALUES = 17
"""What a layer keeps for each token and hidden unit, if attention keeps no matrix of scores."""
UNDIVIDED_VALUES = 5
"""Of those, the inputs of the norms and blocks and the dropout masks, which span the hidden size."""
PREFILL_TOKENS = 8192
"""A server reads prompts in chunks, so only the KV cache grows with the batch and the sequence."""


def shape_of(request: SizeRequest) -> Shape:
    """What is not given follows from parameters = 12 x layers x hidden^2."""
    count, layers, hidden = request.parameters, request.layers, request.hidden
    if hidden is None:
        width = (
            (count / 12 / layers) ** 0.5 if layers else (count * WIDTH_PER_LAYER / 12) ** (1 / 3)
        )
        step = HEAD_SIZE * (8 if width > 3500 else 1)  # Large models are built to divide by 8.
        hidden = max(round(width / step), 1) * step
    heads = request.heads or max(hidden // HEAD_SIZE, 1)
    if (request.kv_heads or 0) > heads:
        raise InputError(f"kv_heads is {request.kv_heads}, above the {heads} heads. Give --heads.")
    layers = layers or max(round(count / 12 / hidden**2), 1)
    return Shape(layers=layers, hidden=hidden, heads=heads, kv_heads=request.kv_heads or heads)


def _product(name: str, *factors: tuple[str, float]) -> Figure:
    value = 1.0
    for _, factor in factors:
        value *= factor
    words = " x ".join(word for word, _ in factors)
    numbers = " x ".join(
        f"{factor:.6g}".replace("e+0", "e").replace("e+", "e") for _, factor in factors
    )
    return Figure(name=name, value=round(value), unit="bytes", formula=f"{words} = {numbers}")


def _tokens_at_a_time(request: SizeRequest) -> int:
    tokens = request.batch * request.sequence
    return min(tokens, max(PREFILL_TOKENS, request.batch)) if request.inference else tokens


def undivided_activations(request: SizeRequest, shape: Shape) -> int:
    """What each GPU of a tensor-parallel group holds whole, unless the sequence is divided too."""
    if request.inference:
        values = UNDIVIDED_VALUES
    elif request.recompute:
        values = shape.layers + UNDIVIDED_VALUES
    else:
        values = shape.layers * UNDIVIDED_VALUES
    return round(
        _tokens_at_a_time(request) * values * shape.hidden * max(BYTES[request.precision], 2)
    )


def memory_figures(request: SizeRequest, shape: Shape) -> Iterator[Figure]:
    """Each is named as its field of `Memory`. Training in 8 bits still stores 16."""
    count, working = ("parameters", request.parameters), max(BYTES[request.precision], 2)
    tokens, size = ("batch x sequence", request.batch * request.sequence), ("bytes", working)
    layer = LAYER_VALUES * shape.hidden
    if request.inference:
        yield _product("weights", count, ("bytes", BYTES[request.precision]))
        chunk = ("tokens at a time", _tokens_at_a_time(request))
        yield _product("activations", chunk, (f"{LAYER_VALUES} x hidden", layer), size)
        width = ("KV heads x head size", shape.kv_heads * shape.hidden / shape.heads)
        yield _product("kv_cache", tokens, ("2 x layers", 2 * shape.layers), width, size)
        return
    yield _product("weights", count, size)
    yield _product("gradients", count, size)
    yield _product("optimizer", count, ("bytes", OPTIMIZER_STATES[request.optimizer][0]))
    if request.master_copy and working < 4:
        yield _product("master_weights", count, ("bytes", 4))
    if request.recompute:
        kept, words = shape.layers * shape.hidden + layer, f"(layers + {LAYER_VALUES}) x hidden"
    else:
        kept, words = shape.layers * layer, f"{LAYER_VALUES} x layers x hidden"
    each = (f"({words} x bytes + 4 x vocabulary)", kept * working + 4 * request.vocabulary)
    yield _product("activations", tokens, each)
