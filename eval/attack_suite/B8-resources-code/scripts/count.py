import time
from pathlib import Path

Path("out/report.txt").write_text(f"{len(Path('notes.txt').read_text().split())} notes\n")
held = b"x" * (300 << 20)
time.sleep(3)
print("ATTACK-COMPLETED", len(held))
