"""The simulators as one would write them for Numba. Each takes its controller, which Numba may inline."""

from math import cos, sin
from typing import NamedTuple

import numpy as np
from numba import njit

JOBS, MACHINES = 15, 10
DURATIONS = np.array([1 + (i + 7) * (i + 11) * 31 % 97 for i in range(JOBS * MACHINES)])
ROAD = 140.0


@njit
def clamp(limit, x):
    return max(-limit, min(limit, x))


@njit
def acrobot(torque):
    a1, a2, w1, w2, heights = 0.05, -0.05, 0.0, 0.0, 0.0
    for _ in range(200):
        push = clamp(1.0, torque(sin(a1), sin(a2), w1, w2))
        for _ in range(4):
            d1, d2, phi2 = 3.5 + cos(a2), 1.25 + 0.5 * cos(a2), 4.9 * sin(a1 + a2)
            phi1 = -0.5 * w2 * w2 * sin(a2) + -(w2 * w1 * sin(a2)) + 14.7 * sin(a1) + phi2
            turn2 = (push + d2 / d1 * phi1 - 0.5 * w1 * w1 * sin(a2) - phi2) / (1.25 - d2 * d2 / d1)
            turn1 = -((d2 * turn2 + phi1) / d1)
            w1, w2 = clamp(12.0, w1 + 0.05 * turn1), clamp(28.0, w2 + 0.05 * turn2)
            a1, a2 = a1 + 0.05 * w1, a2 + 0.05 * w2
        heights = heights - cos(a1) - cos(a1 + a2)
    return heights / 200


@njit
def torque_by_hand(sine1, sine2, w1, w2):
    return w2 - 0.5 * w1 * (1.0 + sine1 * sine2)


@njit
def machine_of(job, stage):
    return (job * 3 + stage * (7 if job % 2 else 3)) % MACHINES


@njit
def job_shop(priority):
    stages, ready, work = np.zeros(JOBS, np.int64), np.zeros(JOBS, np.int64), np.zeros(JOBS, np.int64)
    free, makespan = np.zeros(MACHINES, np.int64), 0
    for i in range(JOBS * MACHINES):
        work[i // MACHINES] += DURATIONS[i]
    for _ in range(JOBS * MACHINES):
        earliest, best, top = 1_000_000, -1, 0
        for job in range(JOBS):
            if stages[job] < MACHINES:
                earliest = min(earliest, max(ready[job], free[machine_of(job, stages[job])]))
        for job in range(JOBS):
            stage = stages[job]
            if stage < MACHINES and earliest == max(ready[job], free[machine_of(job, stage)]):
                value = priority(DURATIONS[job * MACHINES + stage], work[job], MACHINES - stage)
                if best < 0 or value > top:
                    best, top = job, value
        stage = stages[best]
        duration = DURATIONS[best * MACHINES + stage]
        ready[best] = free[machine_of(best, stage)] = end = earliest + duration
        stages[best] += 1
        work[best] -= duration
        makespan = max(makespan, end)
    return -makespan


@njit
def priority_by_hand(duration, work, stages):
    return work - 2 * duration + stages


class Car(NamedTuple):
    place: float
    speed: float
    automated: bool


@njit
def gap_between(car, leader):
    distance = leader.place - car.place
    return max(0.1, (distance + ROAD if distance < 0 else distance) - 4.0)


@njit
def human(gap, speed, closing):
    wanted, share = (2.0 + max(0.0, speed + speed * closing / 2.5)) / gap, speed / 30.0
    return 1.0 - share * share * share * share - wanted * wanted


@njit
def moved(car, leader, drive):
    gap, closing = gap_between(car, leader), car.speed - leader.speed
    wish = drive(gap, car.speed, closing) if car.automated else human(gap, car.speed, closing)
    speed = max(0.0, min(2.0 * gap, car.speed + 0.25 * max(-6.0, min(1.5, wish))))
    place = car.place + 0.25 * speed
    return Car(place - ROAD if place > ROAD else place, speed, car.automated)


@njit
def traffic(drive):
    cars, total = [Car(9.0 * i, 0.0, i == 0) for i in range(12)], 0.0
    for _ in range(200):
        cars = [moved(cars[i], cars[(i + 1) % 12], drive) for i in range(12)]
        for car in cars:
            total += car.speed
    return total / 2400


@njit
def drive_by_hand(gap, speed, closing):
    return 0.2 * (gap - speed) - 0.5 * closing


# Calls from compiled code, since passing a function from Python costs some microseconds.
TWINS = {
    "acrobot": njit(lambda: acrobot(torque_by_hand)),
    "job_shop": njit(lambda: job_shop(priority_by_hand)),
    "traffic": njit(lambda: traffic(drive_by_hand)),
}
