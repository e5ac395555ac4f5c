set(planish_tier_objects "")
