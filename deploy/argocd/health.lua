-- The health of an InstallGate. Without it, Argo CD takes every gate for healthy.
-- It uses no library, so it needs no useOpenLibs.
local status = obj.status or {}

if status.phase == nil then
  return { status = "Progressing", message = "Waiting for the InstallGate operator to see this gate" }
end
if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the InstallGate operator to see the latest change" }
end

local message = status.phase
for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Ready" and condition.message ~= nil and condition.message ~= "" then
    message = condition.message
  end
end

local health = { Passed = "Healthy", Failed = "Degraded", Invalid = "Degraded" }
return { status = health[status.phase] or "Progressing", message = message }
