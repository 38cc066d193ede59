-- Applies a batch's commands and records the batch, unless it has been recorded, or Redis would refuse a command.
-- Redis does not undo a script that fails, so every command is rehearsed before the first is run.
--
-- KEYS: the markers, a scratch key, and then every key of the commands.
-- ARGV: the writer, the batch's number, "apply" or "rehearse", and then for each command its row, its name, its key's
-- place in KEYS, the number of its other arguments, and those.
-- It returns "done"; "refused" and then each bad row and its error; "unable" and why a command cannot be run at all; or
-- "failed" and an error that was not foreseen.
local markers, scratch = KEYS[1], KEYS[2]
local writer, number, mode = ARGV[1], ARGV[2], ARGV[3]

local last = redis.call('HGET', markers, writer)
if last and tonumber(last) >= tonumber(number) then
	return {'done'}
end

local commands = {}
local at = 4
while at <= #ARGV do
	local count = tonumber(ARGV[at + 3])
	local args = {}
	for i = 1, count do
		args[i] = ARGV[at + 3 + i]
	end
	commands[#commands + 1] = {row = ARGV[at], name = ARGV[at + 1], key = KEYS[tonumber(ARGV[at + 2])], args = args}
	at = at + 4 + count
end

-- Redis applies its memory limit only to a script's first write, and never to a DEL.
redis.call('SET', scratch, '')

-- A command that the user may not run, or that the server lacks, ends the script here. That is no row's fault.
local tried = {}
for _, command in ipairs(commands) do
	if not tried[command.name] then
		tried[command.name] = true
		redis.call('DEL', scratch)
		local reply = redis.pcall(command.name, scratch, unpack(command.args))
		if type(reply) == 'table' and reply.err then
			return {'unable', command.name .. ': ' .. reply.err}
		end
	end
end
redis.call('DEL', scratch)

-- models has what each key would hold after the rows that were rehearsed: its type, and the cells that they wrote.
-- A string's one cell is '', a set's cells are its members, and a cell that was removed is false.
-- Once a key has been replaced, no other cell is read from Redis.
local models = {}
local changes = {}

local function change(holder, index, value)
	changes[#changes + 1] = {holder, index, holder[index]}
	holder[index] = value
end

local function undoRow()
	for i = #changes, 1, -1 do
		changes[i][1][changes[i][2]] = changes[i][3]
	end
end

local function modelOf(key)
	if not models[key] then
		local reply = redis.call('TYPE', key)
		models[key] = {type = reply.ok or reply, cells = {}}
	end
	return models[key]
end

local function cellOf(key, field)
	local model = modelOf(key)
	if model.cells[field] ~= nil or model.isReplaced then
		return model.cells[field]
	elseif model.type == 'hash' then
		return redis.call('HGET', key, field)
	end
	return redis.call('GET', key)
end

-- Lua's numbers are exact only for small integers. Redis itself adds all others, in the scratch key.
local function isSmall(text)
	return text == '0' or #text < 15 and string.find(text, '^%-?[1-9]%d*$')
end

local function increment(key, field, name, amount)
	local cells, old = modelOf(key).cells, cellOf(key, field) or '0'
	if name == 'INCRBY' and isSmall(old) and isSmall(amount) then
		change(cells, field, string.format('%.0f', tonumber(old) + tonumber(amount)))
		return nil
	end
	redis.call('SET', scratch, old)
	local reply = redis.pcall(name, scratch, amount)
	change(cells, field, redis.call('GET', scratch))
	redis.call('DEL', scratch)
	return type(reply) == 'table' and reply.err or nil
end

local needs = {
	INCRBY = 'string', INCRBYFLOAT = 'string', HSET = 'hash', HDEL = 'hash', HINCRBY = 'hash', HINCRBYFLOAT = 'hash',
	SADD = 'set', SREM = 'set', ZADD = 'zset', ZINCRBY = 'zset', ZREM = 'zset', RPUSH = 'list', XADD = 'stream',
}
local onlyRemoves = {HDEL = true, SREM = true, ZREM = true}
-- memberPlaces says which argument is the member that a command adds.
local memberPlaces = {SADD = 1, ZADD = 2, ZINCRBY = 2}

-- lookUps has the commands that count a type's cells, and that find one.
local lookUps = {hash = {'HLEN', 'HEXISTS'}, set = {'SCARD', 'SISMEMBER'}, zset = {'ZCARD', 'ZSCORE'}}

-- isEmptied says whether the rows have removed a key's last field or member, after which Redis deletes the key.
local function isEmptied(key, model)
	local lookUp, removed = lookUps[model.type], 0
	for _, cell in pairs(model.cells) do
		if cell then
			return false
		end
		removed = removed + 1
	end
	if not lookUp or removed == 0 then
		return false
	end
	local left = model.isReplaced and 0 or redis.call(lookUp[1], key)
	if left == 0 or left > removed then
		return left == 0
	end
	for field in pairs(model.cells) do
		local found = redis.call(lookUp[2], key, field)
		if found and found ~= 0 then
			left = left - 1
		end
	end
	return left == 0
end

-- rehearse returns the error that a command would get, or nil.
local function rehearse(name, key, args)
	if name == 'SET' then
		change(models, key, {type = 'string', cells = {[''] = args[1]}, isReplaced = true})
	elseif name == 'DEL' then
		change(models, key, {type = 'none', cells = {}, isReplaced = true})
	end
	if not needs[name] then
		return nil
	end
	local model = modelOf(key)
	if model.type ~= 'none' and model.type ~= needs[name] then
		if not isEmptied(key, model) then
			return 'WRONGTYPE the key holds a ' .. model.type .. ', and the command needs a ' .. needs[name]
		end
		model = {type = 'none', cells = {}, isReplaced = true}
		change(models, key, model)
	end
	if model.type == 'none' and not onlyRemoves[name] then
		change(model, 'type', needs[name])
	end
	if name == 'HSET' then
		for i = 1, #args, 2 do
			change(model.cells, args[i], args[i + 1])
		end
	elseif onlyRemoves[name] then
		change(model.cells, args[1], false)
	elseif memberPlaces[name] then
		change(model.cells, args[memberPlaces[name]], true)
	elseif name == 'INCRBY' or name == 'INCRBYFLOAT' then
		return increment(key, '', name, args[1])
	elseif name == 'HINCRBY' or name == 'HINCRBYFLOAT' then
		return increment(key, args[1], string.sub(name, 2), args[2])
	end
	return nil
end

local function describe(command, failure)
	return command.name .. ' ' .. string.sub(command.key, 1, 200) .. ': ' .. failure
end

local answer = {'refused'}
local row, failure
for _, command in ipairs(commands) do
	if command.row ~= row then
		row, failure, changes = command.row, nil, {}
	end
	if not failure then
		failure = rehearse(command.name, command.key, command.args)
		if failure then
			undoRow()
			answer[#answer + 1] = row
			answer[#answer + 1] = describe(command, failure)
		end
	end
end
if #answer > 1 then
	return answer
elseif mode == 'rehearse' then
	return {'done'}
end

-- The marker comes first and no error stops the rest, so that nothing can ever be applied twice.
redis.call('HSET', markers, writer, number)
answer = {'done'}
for _, command in ipairs(commands) do
	local reply = redis.pcall(command.name, command.key, unpack(command.args))
	if type(reply) == 'table' and reply.err then
		answer = {'failed', describe(command, reply.err)}
	end
end
return answer
