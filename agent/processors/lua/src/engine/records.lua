-- A record is a plain table. Its metatable lists the fields that it came with, and `added` those that it got later.
-- luacheck: globals Record null
local spelling_of, spelt = ...

local ipairs, next, rawget, rawset, setmetatable = ipairs, next, rawget, rawset, setmetatable
local getmetatable, null, sort = getmetatable, null, table.sort
local added = setmetatable({}, { __mode = "k" })
local NONE = {}

-- Returns the names in order, and the position of each.
local function names_of(record)
  local names, others, ranks = {}, {}, {}
  for _, list in ipairs({ (getmetatable(record) or NONE).names or NONE, added[record] or NONE }) do
    for _, name in ipairs(list) do
      if not ranks[name] and rawget(record, name) ~= nil then
        names[#names + 1], ranks[name] = name, #names + 1
      end
    end
  end
  for name in next, record do
    if not ranks[name] then
      others[#others + 1] = name
    end
  end
  sort(others)
  for _, name in ipairs(others) do
    names[#names + 1], ranks[name] = name, #names + 1
  end
  return names, ranks
end

local function add(record, name, value)
  if value ~= nil then
    local list = added[record] or {}
    added[record], list[#list + 1] = list, name
    rawset(record, name, value)
  end
end

local function in_order(record)
  local names, index = names_of(record), 0
  return function()
    index = index + 1
    return names[index], rawget(record, names[index])
  end
end

local methods = {}

function methods:getRawFieldNames()
  return (names_of(self))
end

function methods:getValue(name)
  local value = rawget(self, name)
  if value ~= null then
    return value
  end
  return nil
end

function methods:getAsString(name)
  local value = methods.getValue(self, name)
  if value == nil then
    return nil
  end
  return math.type(value) == "float" and spelling_of(value) or tostring(value)
end

function methods:setValue(name, value)
  self[name] = value == nil and null or value
end

local function shape(names)
  return { names = names, __index = methods, __newindex = add, __pairs = in_order }
end

local blank = shape(NONE)

Record = { number = spelt }

function Record.new(...)
  local record, arguments = setmetatable({}, blank), table.pack(...)
  for index = 1, arguments.n, 2 do
    methods.setValue(record, arguments[index], arguments[index + 1])
  end
  return record
end

return shape, names_of
