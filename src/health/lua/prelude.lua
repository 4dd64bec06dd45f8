-- Turns Lua 5.2 into the 5.1 that Argo CD's scripts expect, with no way out of the interpreter.

local load_any, next, type, sort = load, next, type, table.sort

dofile, loadfile, string.dump = nil, nil, nil
-- Standard output carries the worker's replies.
print = function() end
-- Compiled chunks are not verified, and can corrupt the interpreter.
load = function(chunk, name) return load_any(chunk, name, "t") end
loadstring = load

local modules = { os = os, string = string, table = table, math = math, _G = _G }
require = function(name)
  return modules[name] or error("module '" .. tostring(name) .. "' not found", 2)
end

unpack = table.unpack
string.gfind = string.gmatch
math.mod = math.fmod
math.pow = function(base, exponent) return base ^ exponent end
math.log10 = function(number) return math.log(number, 10) end

local function expect_table(value, name)
  if type(value) ~= "table" then
    error("bad argument #1 to '" .. name .. "' (table expected, got " .. type(value) .. ")", 3)
  end
end

table.getn = function(list)
  expect_table(list, "getn")
  return #list
end

table.maxn = function(list)
  expect_table(list, "maxn")
  local highest = 0
  for key in next, list do
    if type(key) == "number" and key > highest then highest = key end
  end
  return highest
end

-- Lua's own order differs from run to run, and a message built in it would never stop changing.
pairs = function(map)
  expect_table(map, "pairs")
  local numbers, strings, others = {}, {}, {}
  for key in next, map do
    local keys = type(key) == "number" and numbers or type(key) == "string" and strings or others
    keys[#keys + 1] = key
  end
  sort(numbers)
  sort(strings)
  local keys, position = numbers, 0
  for _, more in ipairs({ strings, others }) do
    for index = 1, #more do keys[#keys + 1] = more[index] end
  end
  return function()
    while position < #keys do
      position = position + 1
      local key = keys[position]
      local value = rawget(map, key)
      if value ~= nil then return key, value end
    end
  end, map, nil
end
