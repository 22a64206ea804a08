#include "operations/query/parser/protobuf_json.hpp"

#include <protobuf-c/protobuf-c.h>

#include <list>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace pgreshard {
namespace {

using nlohmann::json;

template <typename Value>
Value& member(void* message, unsigned offset) {
  return *reinterpret_cast<Value*>(static_cast<char*>(message) + offset);
}

bool is_choice(const ProtobufCFieldDescriptor& field) {
  return (field.flags & PROTOBUF_C_FIELD_FLAG_ONEOF) != 0;
}

const ProtobufCEnumDescriptor* get_enum_descriptor(const ProtobufCFieldDescriptor& field) {
  return static_cast<const ProtobufCEnumDescriptor*>(field.descriptor);
}

json read_message(ProtobufCMessage* message);

// Null for a default value. A raw parse tree has values in no field of another type.
json read_field(ProtobufCMessage* message, const ProtobufCFieldDescriptor& field) {
  json value;
  if (field.label == PROTOBUF_C_LABEL_REPEATED) {
    for (ProtobufCMessage* item : std::span(member<ProtobufCMessage**>(message, field.offset),
                                            member<size_t>(message, field.quantifier_offset))) {
      value.push_back(read_message(item));
    }
  } else if (field.type == PROTOBUF_C_TYPE_MESSAGE) {
    auto* inner = member<ProtobufCMessage*>(message, field.offset);
    value = inner == nullptr ? json() : read_message(inner);
  } else if (field.type == PROTOBUF_C_TYPE_STRING) {
    const std::string text = member<char*>(message, field.offset);
    value = text.empty() ? json() : json(text);
  } else if (const int number = member<int>(message, field.offset); number != 0) {
    value =
        field.type == PROTOBUF_C_TYPE_ENUM
            ? json(protobuf_c_enum_descriptor_get_value(get_enum_descriptor(field), number)->name)
            : json(number);
  }
  return value;
}

json read_message(ProtobufCMessage* message) {
  json fields = json::object();
  for (const auto& field : std::span(message->descriptor->fields, message->descriptor->n_fields)) {
    if (is_choice(field) && member<std::uint32_t>(message, field.quantifier_offset) != field.id) {
      continue;
    }
    if (json value = read_field(message, field); !value.is_null()) {
      fields[field.name] = std::move(value);
    }
  }
  return fields;
}

// Owns the messages that it builds. Their strings stay in the JSON.
class MessageBuilder {
 public:
  ProtobufCMessage* build(const void* descriptor, const json& fields) {
    const auto* type = static_cast<const ProtobufCMessageDescriptor*>(descriptor);
    auto* message =
        reinterpret_cast<ProtobufCMessage*>(messages_.emplace_back(type->sizeof_message).data());
    protobuf_c_message_init(type, message);
    for (const auto& item : fields.items()) {
      const auto* field = protobuf_c_message_descriptor_get_field_by_name(type, item.key().c_str());
      if (field == nullptr) {
        throw std::logic_error("libpg_query knows no field " + item.key());
      }
      write_field(message, *field, item.value());
    }
    return message;
  }

 private:
  void write_field(ProtobufCMessage* message, const ProtobufCFieldDescriptor& field,
                   const json& value) {
    if (is_choice(field)) {
      member<std::uint32_t>(message, field.quantifier_offset) = field.id;
    }
    if (field.label == PROTOBUF_C_LABEL_REPEATED) {
      std::vector<ProtobufCMessage*>& list = lists_.emplace_back();
      for (const json& item : value) {
        list.push_back(build(field.descriptor, item));
      }
      member<ProtobufCMessage**>(message, field.offset) = list.data();
      member<size_t>(message, field.quantifier_offset) = list.size();
    } else if (field.type == PROTOBUF_C_TYPE_MESSAGE) {
      member<ProtobufCMessage*>(message, field.offset) = build(field.descriptor, value);
    } else if (field.type == PROTOBUF_C_TYPE_STRING) {
      member<const char*>(message, field.offset) = value.get_ref<const std::string&>().c_str();
    } else if (field.type == PROTOBUF_C_TYPE_ENUM) {
      const std::string name = value;
      member<int>(message, field.offset) =
          protobuf_c_enum_descriptor_get_value_by_name(get_enum_descriptor(field), name.c_str())
              ->value;
    } else {
      member<int>(message, field.offset) = value.get<int>();
    }
  }

  std::list<std::vector<std::byte>> messages_;
  std::list<std::vector<ProtobufCMessage*>> lists_;
};

}  // namespace

json unpack_message(const ProtobufCMessageDescriptor& type, std::string_view bytes) {
  const std::vector<std::uint8_t> packed(bytes.begin(), bytes.end());
  const std::unique_ptr<ProtobufCMessage, void (*)(ProtobufCMessage*)> message(
      protobuf_c_message_unpack(&type, nullptr, packed.size(), packed.data()),
      [](ProtobufCMessage* unpacked) { protobuf_c_message_free_unpacked(unpacked, nullptr); });
  if (!message) {
    throw std::runtime_error("cannot read what libpg_query wrote");
  }
  return read_message(message.get());
}

std::string pack_message(const ProtobufCMessageDescriptor& type, const json& fields) {
  MessageBuilder builder;
  const ProtobufCMessage* message = builder.build(&type, fields);
  std::vector<std::uint8_t> packed(protobuf_c_message_get_packed_size(message));
  protobuf_c_message_pack(message, packed.data());
  return {packed.begin(), packed.end()};
}

}  // namespace pgreshard
