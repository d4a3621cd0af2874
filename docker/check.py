"""Check an installation on the classic example. Run beside results.csv: check.py OUTPUT_FOLDER"""

import json
import subprocess
import sys
from pathlib import Path

import jagsflow as jf

PUBLISHED = {"q2.5": 1.002, "q97.5": 1.065}
TOLERANCE = 0.002  # half for the published run's own error, half for this one's

out = Path(sys.argv[1])
command = ["jagsflow", "fit", "results.csv", "x ~ 1", "--family", "exponential", "--seed", "1"]
command += ["--prior", "lambda ~ dgamma(0.001, 0.001)", "--draws", "10000"]
printed = json.loads(subprocess.check_output([*command, "--json", "--out", str(out)]))
saved = jf.load(out / "fit.nc").summary()

for name, published in PUBLISHED.items():
    for found in (printed["summary"]["lambda"][name], saved.loc["lambda", name]):
        if not abs(found - published) < TOLERANCE:
            sys.exit(f"lambda's {name} is {found:.4f}, but the published value is {published}.")
    print(f"lambda's {name} is {found:.4f} (published: {published})")

if "lambda" not in (out / "report.html").read_text(encoding="utf-8"):
    sys.exit("The report does not mention lambda.")
