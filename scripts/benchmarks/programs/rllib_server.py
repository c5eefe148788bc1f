"""RLlib's policy server, training PPO for CartPole until it is killed. Takes a folder for Ray's files."""

import sys

import gymnasium
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.policy_server_input import PolicyServerInput

HOST, PORT = "127.0.0.1", 9900

ray.init(
    num_cpus=1,
    object_store_memory=100 << 20,
    include_dashboard=False,
    _node_ip_address=HOST,
    _temp_dir=sys.argv[1],
)
game = gymnasium.make("CartPole-v1")
config = PPOConfig()
config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
config.environment(observation_space=game.observation_space, action_space=game.action_space)
config.env_runners(num_env_runners=0, enable_connectors=False)
config.offline_data(input_=lambda context: PolicyServerInput(context, HOST, PORT))
# Its defaults make 30 passes over each batch, and are several times slower than these.
config.training(train_batch_size=1000, num_epochs=6, lr=3e-4, vf_loss_coeff=0.01)
config.training(model={"fcnet_hiddens": [64, 64], "fcnet_activation": "tanh"})
algorithm = config.build()
print(f"Listening on {HOST}:{PORT}. ", flush=True)
while True:
    algorithm.train()
