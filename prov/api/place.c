/* Turning what a user gives into a request to listen. */
#include "api/place.h"

#include "base/log.h"

static int import(struct weft_address *address, uint32_t format, const uint8_t *bytes, size_t size)
{
	if (!bytes || weft_address_import(address, format, bytes, size) < 0)
		return weft_refuse(FI_EINVAL, EP_CTRL,
				   "the source address is not in the endpoint's format");
	return 0;
}

int weft_place_of(struct weft_listen_request *place, struct weft_settings *settings,
		  const struct fi_info *info)
{
	if (info->ep_attr)
		weft_settings_set_key(settings, info->ep_attr->auth_key,
				      info->ep_attr->auth_key_size);
	*place = (struct weft_listen_request){.settings = settings,
					      .source.socket.v6 = {0},
					      .family = weft_format_family(info->addr_format),
					      .is_public = info->addr_format != FI_FORMAT_UNSPEC};
	return info->src_addr ? import(&place->source, info->addr_format, info->src_addr,
				       info->src_addrlen)
			      : 0;
}

int weft_place_change(struct weft_listener *listener, uint32_t format, const uint8_t *address,
		      size_t size)
{
	struct weft_address before = listener->address;
	struct weft_listen_request place = {.settings = listener->settings,
					    .is_public = format != FI_FORMAT_UNSPEC,
					    .hello_kind = listener->hello_kind};
	int ret = import(&place.source, format, address, size);

	if (ret)
		return ret;
	weft_listener_fini(listener);
	ret = weft_listener_init(listener, &place);
	if (ret) {
		place.source = before;
		weft_listener_init(listener, &place);
	}
	return ret;
}
