"""`python model_repository/generate.py` writes a folder for each model family."""

from pathlib import Path

from linewarden.recipe.triton import OPEN, OUTPUTS, Signature, config_files
from linewarden.training.families import FAMILIES


def repository_files() -> dict[str, bytes]:
    kinds = {"anomaly": "anomaly"} | {name: family.kind for name, family in FAMILIES.items()}
    files = {}
    for name, kind in kinds.items():
        signature = Signature((OPEN, OPEN, 3), OUTPUTS[kind], usual_tile=(256, 256), max_side=1024)
        files |= config_files(name, signature) | {f"models/{name}/1/.gitkeep": b""}
    return {path.removeprefix("models/"): data for path, data in files.items()}


if __name__ == "__main__":
    for name, data in repository_files().items():
        path = Path(__file__).parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
