import pytest
import yaml

from sideline.config.algorithms import SETTINGS
from sideline.config.loading import load_config
from sideline.config.resolving import all_settings
from sideline.presets import PRESETS


@pytest.fixture
def warnings_of(caplog):
    def warnings_of(text):
        all_settings(load_config(yaml.safe_load(text) if isinstance(text, str) else text))
        return caplog.messages

    return warnings_of


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("defaults: {memory: {kind: lstm, size: 8, window: 4}}", "defaults: memory.window has no effect"),
        (
            "policies: {A: {memory: {size: 8, heads: 2}}}",
            "Policy 'A': memory.heads, memory.size have no effect: memory.kind is none.",
        ),
        ("{defaults: {memory: {size: 8}}, policies: {A: , B: }}", "defaults: memory.size has no effect"),
        ("defaults: {algo: dqn, burn_in: false}", "defaults: burn_in has no effect"),
        ("defaults: {algo: sac, priority_correction: 1}", "defaults: priority_correction has no effect"),
        ("defaults: {algo: bc, gamma: 0.5}", "defaults: gamma has no effect"),
        (
            "policies: {A: {frozen: true, checkpoint: a, init_path: b, network: {hidden: [8]}, record: c}}",
            "Policy 'A': init_path, network have no effect: a frozen policy plays its checkpoint.",
        ),
        ("policies: {A: {frozen: true, init_path: b, self_play: {}}}", "Policy 'A': self_play has no effect"),
        ("{frozen: true, restore: false, defaults: {gamma: 0.5}}", "restore, gamma have no effect"),
        ("limits: {http_body_bytes: 9}", "limits.http_body_bytes has no effect"),
        ("mapping: [{behavior: 'S*'}, {behavior: 'St?', team: 1, policy: b}]", "mapping.1 has no effect"),
        ("{mapping: [{policy: A}], policies: {A: , B: }}", "No game can reach the policy 'B'"),
        ("{own_learners: [Gaolie], policies: {Goalie: }}", "No game can reach the policy 'Gaolie'"),
        (
            "parameters: {gap: {lessons: [{value: 1, reset: true}]}}",
            "`reset` in the last lesson of 'gap' has no",
        ),
    ],
)
def test_a_setting_with_no_effect_is_named_once(warnings_of, text, warning):
    (message,) = warnings_of(text)
    assert message.startswith(warning)


@pytest.mark.parametrize(
    "text",
    [
        "defaults: {memory: {kind: attention, size: 8, window: 4, sequence_length: 4}}",
        "{defaults: {memory: {size: 8}}, policies: {A: , B: {memory: lstm}}}",
        "{defaults: {stop_iters: 5}, policies: {A: , B: {frozen: true, checkpoint: a}}}",
        "defaults: {algo: dqn, priority_correction: 1}",
        "{mapping: [{team: 0, policy: A}], policies: {A: , B: }}",
        "{mapping: [{behavior: 'S?'}, {behavior: 'S*'}, {team: 1, policy: A}, {}], own_learners: [A, B]}",
        "own_learners: [A]",
        "{frozen: true, policies: {A: {checkpoint: a}}}",
        "{default_settings: {network_settings: {memory: {memory_size: 8}}}, "
        "behaviors: {A: {network_settings: {memory: }}}}",
    ],
)
def test_a_setting_with_an_effect_is_not_named(warnings_of, text):
    assert warnings_of(text) == []


def test_no_preset_and_no_default_that_is_written_out_is_named(warnings_of):
    written_out = {name: kind(algo=name).model_dump(mode="json") for name, kind in SETTINGS.items()}
    for source in (*PRESETS.values(), {"policies": written_out}):
        assert warnings_of(source) == []
