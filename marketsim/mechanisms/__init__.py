"""The rules of trade. Each folder but bargaining/ is one mechanism, and exports its `MechanismSpec` as SPEC."""
