"""The jobs in examples/, written with OpenCV. The benchmarks time these too.

Each keeps its arrays from call to call, as a careful program would.
"""

import cv2
import numpy as np

INVERSE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
SQUARE, DISC = np.ones((3, 3), np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


class Twin:
    grey = other = colour = mask = labels = None

    def measure(self, mask):
        _, self.labels, boxes, centres = cv2.connectedComponentsWithStats(mask, self.labels)
        return np.hstack([boxes, centres])[1:]

    def scan_document(self, out, photo, view):
        self.grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY, self.grey)
        cv2.warpPerspective(self.grey, view, out.shape[::-1], out, INVERSE, cv2.BORDER_REPLICATE)
        self.other = cv2.medianBlur(out, 3, self.other)
        self.mask = cv2.adaptiveThreshold(
            self.other, 255, cv2.ADAPTIVE_THRESH_GAUSSIAN_C, cv2.THRESH_BINARY, 25, 10, self.mask
        )
        return cv2.morphologyEx(self.mask, cv2.MORPH_OPEN, SQUARE, out)

    def count_cells(self, _, stack):
        tables = []
        for page in stack:
            self.grey = cv2.GaussianBlur(page, (9, 9), 2, self.grey)
            _, self.other = cv2.threshold(self.grey, 0, 255, cv2.THRESH_OTSU, self.other)
            self.colour = cv2.convertScaleAbs(self.other, self.colour)
            self.mask = cv2.morphologyEx(self.colour, cv2.MORPH_OPEN, DISC, self.mask)
            tables.append(self.measure(self.mask))
        return tables

    def find_lanes(self, out, frame, road, view):
        self.colour = cv2.cvtColor(frame, cv2.COLOR_RGB2HLS, self.colour)
        self.mask = cv2.inRange(self.colour, (0, 190, 0), (180, 255, 255), self.mask)
        self.grey = cv2.Canny(self.mask, 50, 150, self.grey)
        cv2.bitwise_and(self.grey, road, self.grey)
        return cv2.warpPerspective(self.grey, view, out.shape[::-1], out, INVERSE)

    def detect_motion(self, _, frame, before):
        self.mask = cv2.cvtColor(before, cv2.COLOR_RGB2GRAY, self.mask)
        self.other = cv2.GaussianBlur(self.mask, (21, 21), 0, self.other)
        cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY, self.mask)
        self.grey = cv2.GaussianBlur(self.mask, (21, 21), 0, self.grey)
        cv2.absdiff(self.grey, self.other, self.grey)
        cv2.threshold(self.grey, 25, 255, cv2.THRESH_BINARY, self.grey)
        return self.measure(cv2.dilate(self.grey, SQUARE, self.mask, iterations=2))


def in_order(table):
    """OpenCV numbers components by blocks of two rows."""
    return table[np.lexsort(table.T[4::-1])]
