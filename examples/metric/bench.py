import random
import time

from anagrams import groups

letters = random.Random(1)
words = ["".join(letters.choices("abcdefghijkl", k=6)) for _ in range(600)]

start = time.perf_counter()
found = groups(words)
spent = time.perf_counter() - start

assert sorted(word for group in found for word in group) == sorted(words)
print(f"METRIC ms={spent * 1000:.3f}")
print(f"METRIC groups={len(found)}")
