"""Run by mlagents' own Python: what mlagents-learn reads in each file of a folder, as JSON beside it."""

import json
import sys
import warnings
from pathlib import Path

from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.cli_utils import parser
from mlagents.trainers.exception import TrainerConfigError
from mlagents.trainers.settings import RunOptions, TrainerSettings

warnings.simplefilter("ignore")
register_trainer_plugins()
for path in Path(sys.argv[1]).glob("*.yaml"):
    TrainerSettings.default_override = None  # it would outlive the file that set it
    try:
        options = RunOptions.from_argparse(parser.parse_args([str(path)]))
    except (TrainerConfigError, ValueError) as error:
        read = {"refused": str(error)}
    else:
        read = {"options": options.as_dict()}
        if TrainerSettings.default_override:
            read["unlisted"] = options.behaviors["Unlisted"].as_dict()
    path.with_suffix(".json").write_text(json.dumps(read))
