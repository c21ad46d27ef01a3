"""The simulators as one would write them for Numba. Each takes its controller, which Numba may inline."""

from math import cos, sin, sqrt
from typing import NamedTuple

import numpy as np
from numba import njit

JOBS, MACHINES = 15, 10
DURATIONS = np.array([1 + (i + 7) * (i + 11) * 31 % 97 for i in range(JOBS * MACHINES)])
ROAD = 140.0
CAB, TRAILER = 6.0, 14.0
LINES = 12
LIFTS = 4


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


@njit
def miss(steer, x, y, angle):
    bend = 0.0
    for _ in range(150):
        wheel = clamp(1.0, steer(x, y, angle, bend))
        travel = 0.2 * cos(wheel)
        along, turn = travel * cos(bend), travel * sin(bend) / TRAILER
        x, y, angle = x - along * cos(angle), y - along * sin(angle), angle - turn
        bend = clamp(1.5, bend + turn + 0.2 * sin(wheel) / CAB)
    return x * x + 2.0 * y * y + 40.0 * angle * angle


@njit
def truck(steer):
    total = 0.0
    for k in range(8):
        total += miss(steer, 20.0 + k, 2.0 * k - 7.0, 0.7 - 0.2 * k)
    return total / -8


@njit
def steer_by_hand(x, y, angle, bend):
    return 2.0 * angle - 0.2 * y - 3.0 * bend


@njit
def eviction(worth):
    keys, used, uses = np.full(LINES, -1), np.zeros(LINES, np.int64), np.zeros(LINES, np.int64)
    state, hits = 1, 0
    for now in range(1, 501):
        state = state * 48271 % 2147483647
        key, line = min(state % 40, state // 64 % 40), -1
        for i in range(LINES):
            if keys[i] == key:
                line = i
        if line >= 0:
            hits += 1
        else:
            least = 0
            for i in range(LINES):
                value = worth(now - used[i], uses[i])
                if i == 0 or value < least:
                    line, least = i, value
            keys[line], uses[line] = key, 0
        used[line] = now
        uses[line] += 1
    return hits


@njit
def worth_by_hand(age, uses):
    return 4 * uses - age


@njit
def drift(thrust, radius, outward):
    along, total = 1.0 / sqrt(radius), 0.0
    for _ in range(200):
        push = 0.05 * clamp(1.0, thrust(radius - 1.0, outward, along - 1.0))
        pull = along * along / radius - 1.0 / (radius * radius)
        along += 0.05 * (push - outward * along / radius)
        outward += 0.05 * pull
        radius = max(0.2, radius + 0.05 * outward)
        total = total + abs(radius - 1.0) + abs(push)
    return total


@njit
def orbit(thrust):
    total = 0.0
    for start in range(5):
        total += drift(thrust, 0.8 + 0.12 * start, 0.1 - 0.04 * start)
    return -total


@njit
def burn_by_hand(height, outward, along):
    return -4.0 * (height + along) - 2.0 * outward


@njit
def lifts(cost):
    floors, free = np.zeros(LIFTS, np.int64), np.zeros(LIFTS, np.int64)
    state, now, waited = 1, 0, 0
    for _ in range(300):
        state = state * 48271 % 2147483647
        now += state % 9
        origin, to, chosen, least = state // 16 % 20, state // 512 % 20, 0, 0
        for i in range(LIFTS):
            value = cost(abs(origin - floors[i]), max(0, free[i] - now))
            if i == 0 or value < least:
                chosen, least = i, value
        arrival = max(now, free[chosen]) + abs(origin - floors[chosen])
        waited += arrival - now
        free[chosen], floors[chosen] = arrival + abs(to - origin) + 2, to
    return -waited


@njit
def cost_by_hand(distance, busy):
    return distance + busy


class Body(NamedTuple):
    x: float
    y: float
    vx: float
    vy: float


@njit
def pushed(body, ax, ay):
    vx, vy = 0.9 * body.vx + ax, 0.9 * body.vy + ay
    return Body(body.x + vx, body.y + vy, vx, vy)


@njit
def apart(a, b):
    dx, dy = a.x - b.x, a.y - b.y
    return 1.0 + dx * dx + dy * dy


@njit
def fled(prey, hunter):
    fear = 0.5 / apart(prey, hunter)
    return pushed(
        prey, fear * (prey.x - hunter.x) - 0.002 * prey.x, fear * (prey.y - hunter.y) - 0.002 * prey.y
    )


@njit
def pursuit(thrust):
    hunter, total = Body(0.0, 0.0, 0.0, 0.0), 0.0
    flock = [Body(3.0 * i - 14.0, 9.0 - i, 0.0, 0.0) for i in range(10)]
    for _ in range(200):
        nearest = flock[0]
        for prey in flock:
            if apart(prey, hunter) < apart(nearest, hunter):
                nearest = prey
        total += 1.0 / apart(nearest, hunter)
        ax = thrust(nearest.x - hunter.x, hunter.vx, nearest.vx)
        ay = thrust(nearest.y - hunter.y, hunter.vy, nearest.vy)
        hunter = pushed(hunter, clamp(0.05, ax), clamp(0.05, ay))
        flock = [fled(prey, hunter) for prey in flock]
    return total / 200


@njit
def thrust_by_hand(gap, own, other):
    return 0.01 * gap + 0.1 * (other - own)


# Calls from compiled code, since passing a function from Python costs some microseconds.
TWINS = {
    "acrobot": njit(lambda: acrobot(torque_by_hand)),
    "job_shop": njit(lambda: job_shop(priority_by_hand)),
    "traffic": njit(lambda: traffic(drive_by_hand)),
    "truck": njit(lambda: truck(steer_by_hand)),
    "eviction": njit(lambda: eviction(worth_by_hand)),
    "orbit": njit(lambda: orbit(burn_by_hand)),
    "lifts": njit(lambda: lifts(cost_by_hand)),
    "pursuit": njit(lambda: pursuit(thrust_by_hand)),
}
