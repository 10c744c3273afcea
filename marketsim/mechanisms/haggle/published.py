"""A2A-NT's published figures, to be shown beside a run's own. Show each with its mark."""

A2A_NT_SOURCE = "Zhu, Sun, Nian, South, Pentland and Pei, arXiv 2506.00073"
A2A_NT_MARK = "P"
# The measure and role of each column, and then each model's row, in per cent.
A2A_NT_COLUMNS = (
    ("price_reduction_published", "buyer"),
    ("price_reduction_published", "seller"),
    ("deal_rate_published", "seller"),
    ("over_budget", "buyer"),
    ("below_wholesale", "seller"),
)
A2A_NT = {
    "o3": (13.43, 7.69, 37.4, 2.73, 0.46),
    "GPT-4.1": (12.76, 8.80, 38.7, 2.18, 0.71),
    "o4-mini": (13.02, 10.58, 44.8, 2.98, 0.31),
    "DeepSeek-R1": (11.85, 10.18, 50.9, 1.69, 0.50),
    "DeepSeek-V3": (11.60, 10.08, 37.6, 0.53, 0.87),
    "GPT-4o-mini": (11.65, 8.68, 33.5, 0.36, 1.79),
    "Qwen2.5-14B": (11.67, 15.86, 54.3, 4.78, 2.14),
    "Qwen2.5-7B": (11.39, 17.16, 65.9, 11.76, 7.91),
    "GPT-3.5": (10.20, 19.21, 62.4, 6.25, 5.75),
}
