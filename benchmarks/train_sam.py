"""Do the phone photos of `sticky-boxes`, with SAM's masks, improve the detector?

Two equal, short trainings from the trays-only weights, scored on photos that neither has seen.
"""

from benchmarks import train_data
from benchmarks.common import data_folder, print_table
from benchmarks.detect_accuracy import measure
from benchmarks.train_shipped import all_sources, cards, stage, trays, trays_only
from traplake.models.traynet.detector import TrayNet
from traplake.models.traynet.fitting import Schedule

SCHEDULE = Schedule(800, 8e-4, seed=1, norm_steps=600, poor_share=0)
SOURCES = {
    "without": lambda: [trays(range(200, 240), 0.55), cards(0.45, 0.05)],
    "with": lambda: all_sources(range(200, 240)),
}


def main() -> None:
    data, rows = data_folder(), []
    sets = {
        "2 cards of train.json": train_data.cards(data, held_back=True),
        "8 phone photos (boxes)": train_data.phone_cards(data, None, held_back=True),
        "3 composed trays": list(
            train_data.plain_trays(train_data.cutouts(data, held_back=False), range(1000, 1003))
        ),
    }
    for name, sources in SOURCES.items():
        detector = TrayNet(stage(f"{name}-sam", trays_only(), sources, SCHEDULE))
        for photos_name, photos in sets.items():
            found = measure(detector, photos)
            rows.append([photos_name, name, found["ap"], found["ap50"], found["best_f1"]])
    print_table(["Held-back photos", "SAM's masks", "AP", "AP50", "Best F1 (boxes, IoU 0.25)"], sorted(rows))


if __name__ == "__main__":
    main()
