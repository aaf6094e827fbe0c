"""Lists the boxes of what has changed from one frame to the next.

python detect_motion.py before.png after.png
"""

import sys

import sfumo

GRAPH = (
    "old = before | gray | blur --size 21; new = gray | blur --size 21;"
    " calc --expr 'abs(new - old)' --type u8 | threshold --value 25 | dilate --iterations 2"
    " | components --stats --max 65536"
)

detect_motion = sfumo.Pipeline(GRAPH)

if __name__ == "__main__":
    for left, top, width, height, *_ in detect_motion(sys.argv[2], before=sys.argv[1]):
        print(f"{width:.0f}x{height:.0f} at {left:.0f},{top:.0f}")
