from hypothesis import settings

# Seeded, and with no deadline: the first example pays for compiling.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
