# frozen_string_literal: true

module Heapgraph
  class LeakCheck
    # Spells a path of objects as the source does: App::BUS.@listeners[:saved].
    module PathNames
      ANY = "[*]"
      KEY = /\[(:[^\]]*|"(\\.|[^"\\])*"|-?\d+)\]/.freeze
      MAX_KEY_LENGTH = 60
      MAX_STEPS = 12
      CONSTANTS, CONSTANT, AUTOLOAD, CVARS, CVAR =
        %i[constants const_get autoload? class_variables class_variable_get].map { |name| Module.instance_method(name) }
      STRUCT_FIELDS = Struct.instance_method(:to_h)

      class << self
        def of(path)
          root, first, *rest = path
          return root.name if path.one?

          steps = [first, *rest].each_cons(2).map { |parent, child| step(parent, child) }
          steps.pop if steps.last&.start_with?(ANY) && !container?(path.last)
          steps[MAX_STEPS / 2...-MAX_STEPS / 2] = " → …" if steps.size > MAX_STEPS
          (start(root, first) + steps.join).delete_prefix("Object::")
        end

        # The same for holders that differ only in a key.
        def pattern(path)
          of(path).gsub(KEY, ANY)
        end

        def globals
          # Reading $FILENAME would open the next of the program's arguments.
          names = global_variables.map(&:to_s).grep(/\A\$[a-z]\w*\z/i) - ["$FILENAME"]
          quietly { names.to_h { |name| [name, eval(name)] } }
        end

        def thread(thread)
          return "Thread.current" if thread == Thread.current

          thread == Thread.main ? "Thread.main" : "thread #{thread.name || thread.to_s[/ (\S+:\d+) /, 1]}".strip
        end

        def thread_locals(thread)
          thread.keys.to_h { |key| ["[#{key.inspect}]", thread[key]] }
                .merge(thread.thread_variables.to_h { |key| [".thread_variable_get(#{key.inspect})", thread.thread_variable_get(key)] })
        end

        def ivars(object)
          Objects::IVARS.bind_call(object).to_h { |name| [".#{name}", Objects::IVAR.bind_call(object, name)] }
        end

        def locals(closure)
          scope = Proc === closure ? closure.binding : closure
          scope.local_variables.grep_v(/\A_\d\z/).to_h { |name| [" → local #{name}", scope.local_variable_get(name)] }
               .merge(" → self" => scope.receiver)
        rescue ArgumentError # a block written in C has no binding
          {}
        end

        private

        def start(root, first)
          return Objects::NAME.bind_call(first) unless root.name
          return root.name if root.name.start_with?("$") || Proc === first

          local = Thread.list.filter_map { |each| key_of(thread_locals(each), first) if thread(each) == root.name }.first
          "#{root.name}#{local || " → #{Objects.class_name(first)}"}"
        end

        def step(parent, child)
          return "" if Hash === child && Objects.class_name(parent) == "Set"
          return "" if Module === parent && Objects.same?(child, ObjectSpace.internal_class_of(parent))

          key_of(ivars(parent), child) || member(parent, child) || " → #{Objects.class_name(child)}"
        end

        def member(parent, child)
          case parent
          when Array then ANY
          when Hash then entry(parent, child)
          when Struct then key_of(STRUCT_FIELDS.bind_call(parent).transform_keys { |name| ".#{name}" }, child)
          when Module then key_of(module_variables(parent), child) || (" → a method" if Proc === child)
          when Proc, Binding then key_of(locals(parent), child)
          end
        end

        def entry(hash, child)
          key, = Objects::PAIRS.bind_call(hash).find { |_, value| Objects.same?(value, child) }
          is_plain = (Symbol === key || String === key || Integer === key) && key.inspect.size <= MAX_KEY_LENGTH
          is_plain && container?(child) ? "[#{key.inspect}]" : ANY
        end

        def module_variables(mod)
          names = CONSTANTS.bind_call(mod, false).reject { |name| AUTOLOAD.bind_call(mod, name) }
          constants = quietly { names.to_h { |name| ["::#{name}", constant(mod, name)] } }
          constants.merge(CVARS.bind_call(mod, false).to_h { |name| [".#{name}", CVAR.bind_call(mod, name)] })
        end

        def constant(mod, name)
          CONSTANT.bind_call(mod, name, false)
        rescue NameError # an autoload that failed
          nil
        end

        def key_of(named, child)
          named.find { |_, value| Objects.same?(value, child) }&.first
        end

        def container?(object)
          Objects.size_method(Objects::CLASS.bind_call(object))
        end

        # Reading a deprecated constant or an unset global warns.
        def quietly
          verbose = $VERBOSE
          $VERBOSE = nil
          yield
        ensure
          $VERBOSE = verbose
        end
      end
    end
  end
end
