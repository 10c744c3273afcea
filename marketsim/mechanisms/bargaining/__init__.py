"""What haggle/ and supply_chain/ share: alternating offers, pairs of tiers, and how their figures are shown."""
